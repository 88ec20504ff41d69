package report

import (
	"math"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/sim"
)

func TestIntervalsFollowStudentsT(t *testing.T) {
	var results []*sim.Result
	for _, joules := range []float64{9, 10, 11} {
		results = append(results, &sim.Result{Counts: sim.Counts{Workflows: 1}, EnergyJoules: joules})
	}
	// The deviation is 1, and t for two degrees of freedom is 4.3027.
	row := summarise("p", results)
	if row.EnergyJ != 10 || math.Abs(row.CI95.EnergyJ-4.3027/math.Sqrt(3)) > 1e-4 || row.DeadlineHitRate != nil {
		t.Errorf("got %+v with %+v", row, row.CI95)
	}
}

func TestTheVerdictIsAgainstTheBestRival(t *testing.T) {
	row := func(name string, joules, met float64) Row {
		return Row{Policy: name, EnergyJ: joules, DeadlineHitRate: &met}
	}
	rivals := []Row{row("careless", 10, 0.5), row("lavish", 200, 1), row("sound", 100, 0.99)}
	for want, trained := range map[string]Row{
		"policy beat sound, the best heuristic here: -20.0% energy": row("", 80, 0.985),
		"LOST to sound":              row("", 120, 1),
		"did no better than sound":   row("", 100, 0.99),
		"did not beat sound":         row("", 80, 0.9),
		"short of the target of 98%": row("", 120, 0.9),
	} {
		if got := Verdict(trained, rivals, 0.98); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
