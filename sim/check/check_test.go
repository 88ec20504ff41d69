package check

import (
	"testing"

	"github.com/verge-runtime/verge/sim/report"
)

func TestFewerCompletedWorkflowsAreARegressionWhateverTheDeadlines(t *testing.T) {
	theirs := report.Row{Policy: "eft", Workflows: 6, EnergyJ: 1, CompletedRate: 1, DeadlineHitRate: new(1.0)}
	ours := theirs
	ours.CompletedRate = 0.5
	if got := regression(&ours, &theirs); got != "it completes 50.0% of workflows, and eft 100.0%" {
		t.Errorf("got %q", got)
	}
}
