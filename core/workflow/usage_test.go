package workflow_test

import (
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
)

func TestUsageGivesItsPeakAndItsMeanCores(t *testing.T) {
	for name, c := range map[string]struct {
		usage            workflow.Usage
		peakBytes, cores float64
	}{
		"none":             {nil, 0, 0},
		"uneven samples":   {workflow.Usage{"t_s": {3, 4}, "cpu_pct": {100, 500}, "rss_mb": {9, 2}}, 9e6, 2},
		"no times":         {workflow.Usage{"cpu_pct": {100, 500}}, 0, 3},
		"times that stand": {workflow.Usage{"t_s": {0, 0}, "cpu_pct": {100, 500}, "rss_mb": {-1, -1}}, 0, 0},
		"an exact peak":    {workflow.Usage{"rss_mb": {5}, "peak_rss_mb": {7}}, 7e6, 0},
		"totals":           {workflow.UsageOf(4e6, 1.5), 4e6, 1.5},
	} {
		if c.usage.PeakBytes() != c.peakBytes || c.usage.MeanCores() != c.cores {
			t.Errorf("%s: got %g bytes and %g cores", name, c.usage.PeakBytes(), c.usage.MeanCores())
		}
	}
}
