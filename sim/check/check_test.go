package check

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/sim/report"
	"github.com/verge-runtime/verge/sim/scenario"
	"github.com/verge-runtime/verge/wasm/heuristics"
)

func TestFewerCompletedWorkflowsAreARegressionWhateverTheDeadlines(t *testing.T) {
	theirs := report.Row{Policy: "eft", Workflows: 6, EnergyJ: 1, CompletedRate: 1, DeadlineHitRate: new(1.0)}
	ours := theirs
	ours.CompletedRate = 0.5
	if got := regression(&ours, &theirs); got != "it completes 50.0% of workflows, and eft 100.0%" {
		t.Errorf("got %q", got)
	}
}

// counted takes the node that finishes last, and counts its decisions.
type counted struct {
	decisions int
	after     func()
}

func (p *counted) Place(o *observation.Observation) (int, error) {
	p.decisions++
	p.after()
	last := heuristics.EFT(o)
	for i := range o.Len() {
		if o.Eligible(i) && o.Node(i).FinishS > o.Node(last).FinishS {
			last = i
		}
	}
	return last, nil
}

func (*counted) Close() error { return nil }

func TestAComparisonRefusesAWorsePolicyAndStopsWhenTold(t *testing.T) {
	site := scenario.Site()
	site.Count = 50
	comparison := Comparison{Scenario: site, Rivals: []*policies.Source{{Name: "eft"}}, CacheDir: t.TempDir()}
	slowest := &counted{after: func() {}}
	rows, refusal, err := comparison.Run(t.Context(), &policies.Loaded{Policy: slowest})
	if err != nil || len(rows) != 2 || !strings.Contains(refusal, "eft") {
		t.Errorf("got %d rows, %q and %v", len(rows), refusal, err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	stopped := &counted{after: cancel}
	_, _, err = comparison.Run(ctx, &policies.Loaded{Policy: stopped})
	if !errors.Is(err, context.Canceled) || stopped.decisions != 1 {
		t.Errorf("got %v after %d decisions", err, stopped.decisions)
	}
}
