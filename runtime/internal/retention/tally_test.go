package retention

import (
	"testing"

	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/retention/evict"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

var ample = datadir.Space{DiskBytes: 1 << 40, FreeBytes: 1 << 39}

// A site at its limit ends a workflow every ten seconds, each with a result and an intermediate file.
func TestSweepsCostNoMoreForEachWorkflowInALargeStore(t *testing.T) {
	const runs, each = 200_000, 20 << 10
	for _, kept := range []int{1000, 100_000} {
		limit := int64(kept) * each
		settled := survey{Totals: evict.Totals{RetainedBytes: limit / 16 * 15, CountedBytes: limit / 16 * 15}, size: 2 * kept}
		tally := tally{limitBytes: limit, last: settled}
		w := &store.Retained{Taken: true, Kept: store.Kept{Results: []tree.Entry{{Ref: tree.Ref{Kind: tree.File, Blob: tree.Blob{Size: 8 << 10}}}}}}
		cost, longestS := 0, 0.0
		for run := range runs {
			nowS := float64(10 * run)
			tally.addedBytes += 2 * each
			tally.ended(w, each)
			waitS, isPending := tally.nextSweep(nowS, ample)
			if isPending && waitS <= 0 {
				cost, longestS = cost+settled.size, max(longestS, nowS-tally.last.atS)
				settled.atS = nowS
				tally.swept(settled, new(tally))
			}
		}
		if cost == 0 || cost/runs > 2000 || longestS > float64(kept)/20 {
			t.Errorf("with %d kept, a workflow costs %d steps, and garbage stays for %v s", kept, cost/runs, longestS)
		}
	}
}

func TestNoSweepIsDueWhileNothingHappens(t *testing.T) {
	full := datadir.Space{DiskBytes: 48 * mb, ReserveBytes: 2 * mb}
	over := evict.Totals{RetainedBytes: 9 * mb, CountedBytes: 9 * mb}
	for _, space := range []datadir.Space{ample, full} {
		idle := tally{limitBytes: mb, last: survey{Totals: over, size: 10, freeBytes: space.FreeBytes}}
		if _, isPending := idle.nextSweep(1e6, space); isPending {
			t.Errorf("one is due with %+v", space)
		}
	}
}
