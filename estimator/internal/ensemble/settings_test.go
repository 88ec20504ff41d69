package ensemble

import (
	"flag"
	"maps"
	"math"
	"os"
	"slices"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
)

var leaveOut = flag.Bool("leave-out", false, "choose the settings again with each public history left out, and score it")

// history is a public one, which is not ours to ship, and the least RAE of simple estimators on it.
type history struct {
	name     string
	rows     []*workflow.HistoryRow
	baseline float64
}

func publicHistories(t *testing.T) (all []history) {
	const dir = "../../../../shared/data/history/"
	data, err := os.ReadFile(dir + "baselines.json")
	if err != nil {
		t.Skip("there are no public histories beside the repository")
	}
	var baselines map[string]map[string]float64
	if err := json.Unmarshal(data, &baselines); err != nil {
		t.Fatal(err)
	}
	for _, name := range slices.Sorted(maps.Keys(baselines)) {
		h := history{name: name, baseline: slices.Min(slices.Collect(maps.Values(baselines[name])))}
		for row, err := range formats.ReadHistories(dir + name + ".jsonl") {
			if err != nil {
				t.Fatal(err)
			}
			h.rows = append(h.rows, row)
		}
		all = append(all, h)
	}
	return all
}

// score returns the RAE as a share of the baseline, and the share of runs under p90.
func (h *history) score() (ratio, covered float64) {
	sums, counts, models, pool := map[string]float64{}, map[string]float64{}, map[string]*Model{}, NewPool()
	for _, r := range h.rows {
		sums[r.Type], counts[r.Type] = sums[r.Type]+r.RuntimeS, counts[r.Type]+1
	}
	var miss, about float64
	for _, r := range h.rows {
		if m := models[r.Type]; m == nil {
			models[r.Type] = &Model{Window: 1000}
		} else {
			p50 := m.Survey(pool, &r.Run).On(&r.Host, NoOutside)
			miss, about = miss+math.Abs(p50-r.RuntimeS), about+math.Abs(sums[r.Type]/counts[r.Type]-r.RuntimeS)
			if r.RuntimeS <= m.Margin.P90(p50) {
				covered++
			}
		}
		models[r.Type].Learn(pool, &r.Run, r.RuntimeS, NoOutside)
	}
	return miss / about / h.baseline, covered / float64(len(h.rows)-len(models))
}

func TestItBeatsSimpleEstimatorsOnPublicHistories(t *testing.T) {
	histories, mean := publicHistories(t), 1.0
	for _, h := range histories {
		ratio, covered := h.score()
		if mean *= math.Pow(ratio, 1/float64(len(histories))); ratio > 1.02 || covered < 0.85 || covered > 0.95 {
			t.Errorf("%s: %.3f of the baseline's error, %.3f under p90", h.name, ratio, covered)
		}
	}
	if t.Log("geometric mean", mean); mean > 0.85 {
		t.Error("that is above 0.85")
	}
	if *leaveOut {
		chooseWithEachLeftOut(t, histories)
	}
}

func chooseWithEachLeftOut(t *testing.T, histories []history) {
	shipped := settings
	defer func() { settings = shipped }()
	best, held := slices.Repeat([]float64{math.Inf(1)}, len(histories)), make([]float64, len(histories))
	for choice := range 64 {
		bit := func(i int) int { return choice >> i & 1 }
		settings.few = []int{3, 7}[bit(0)]
		settings.many = []int{12, 32}[bit(1)]
		settings.sharpness = []float64{0.6, 2.4}[bit(2)]
		settings.haste = []float64{1, 5}[bit(3)]
		settings.nodeVariance = []float64{0.05, 0.5}[bit(4)]
		settings.ownVariance = []float64{0.01, 0.1}[bit(5)]
		ratios, product := make([]float64, len(histories)), 1.0
		for i := range histories {
			ratios[i], _ = histories[i].score()
			product *= ratios[i]
		}
		for i, ratio := range ratios {
			if product/ratio < best[i] {
				best[i], held[i] = product/ratio, ratio
			}
		}
	}
	for i, h := range histories {
		t.Logf("%s, with settings chosen on the others: %.3f of the baseline's error", h.name, held[i])
	}
}
