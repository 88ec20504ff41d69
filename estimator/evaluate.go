package estimator

import (
	"iter"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/verge-runtime/verge/core/workflow"
)

// Score is how well run times and memory were predicted. A figure that is undefined is nil.
type Score struct {
	Type   string `json:"type,omitempty"`
	Rows   int    `json:"rows"`
	Scored int    `json:"scored"`
	// RAE is the absolute error, over that of always saying the mean of the row's type.
	RAE                 *float64     `json:"rae"`
	MedianRelativeError *float64     `json:"median_relative_error"` // of rows whose run time is above 0
	P90Coverage         *float64     `json:"p90_coverage"`
	Memory              *MemoryScore `json:"memory,omitempty"` // if the estimator learns it, and any row has it
}

// Report is a Score over all rows, and one for each type.
type Report struct {
	Score
	Types []Score `json:"types"`
}

// Evaluation predicts each row of a history and then learns it.
type Evaluation struct {
	Estimator Estimator
	// Learned, if set, is called after the estimator has learned a row.
	Learned func(*workflow.HistoryRow)
	// Predicted, if set, is called for each row in turn, with nil if nothing was known.
	Predicted func(*Estimate)
	// Batch, if above 0, is the share of each type's rows that is learned. Only the rest
	// are scored.
	Batch float64
}

type tally struct {
	rows, learn    int
	sumS           float64
	actualS        []float64 // of the scored rows
	relative       []float64
	errorS, aboutS float64
	covered        int
	memory         memoryTally
}

// Run evaluates a history. For a batch it reads that twice.
func (e *Evaluation) Run(history iter.Seq2[*workflow.HistoryRow, error]) (*Report, error) {
	tallies := map[string]*tally{}
	each := func(do func(*workflow.HistoryRow, *tally)) error {
		for row, err := range history {
			if err != nil {
				return err
			}
			if tallies[row.Type] == nil {
				tallies[row.Type] = &tally{}
			}
			do(row, tallies[row.Type])
		}
		return nil
	}
	if e.Batch > 0 {
		if err := each(func(_ *workflow.HistoryRow, t *tally) { t.learn++ }); err != nil {
			return nil, err
		}
		for _, t := range tallies {
			t.learn = int(math.Ceil(e.Batch * float64(t.learn)))
		}
	}
	if err := each(e.step); err != nil {
		return nil, err
	}
	report, all := &Report{Types: []Score{}}, &tally{}
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		t := tallies[name]
		for _, s := range t.actualS {
			t.aboutS += math.Abs(s - t.sumS/float64(t.rows))
		}
		report.Types = append(report.Types, t.score(name))
		all.rows, all.covered, all.errorS, all.aboutS = all.rows+t.rows, all.covered+t.covered, all.errorS+t.errorS, all.aboutS+t.aboutS
		all.memory.include(&t.memory)
		all.actualS, all.relative = append(all.actualS, t.actualS...), append(all.relative, t.relative...)
	}
	report.Score = all.score("")
	return report, nil
}

func (e *Evaluation) step(row *workflow.HistoryRow, t *tally) {
	out, run := make([]Estimate, 1), row.Run
	var estimate *Estimate
	if e.Estimator.Predict(&run, []workflow.Host{run.Host}, out) {
		estimate = &out[0]
	}
	if e.Predicted != nil {
		e.Predicted(estimate)
	}
	if estimate != nil && t.rows >= t.learn {
		t.add(estimate, row.RuntimeS)
	}
	auto, learnsMemory := e.Estimator.(*Auto)
	if learnsMemory && t.rows >= t.learn {
		t.memory.add(auto.Needs(&run).MemoryBytes, row)
	}
	if e.Batch == 0 || t.rows < t.learn {
		t.memory.learn(row)
		if e.Estimator.Learn(row); e.Learned != nil {
			e.Learned(row)
		}
	}
	t.rows, t.sumS = t.rows+1, t.sumS+row.RuntimeS
}

func (t *tally) add(e *Estimate, actualS float64) {
	miss := math.Abs(e.P50S - actualS)
	if t.actualS, t.errorS = append(t.actualS, actualS), t.errorS+miss; actualS > 0 {
		t.relative = append(t.relative, min(miss/actualS, math.MaxFloat32))
	}
	if actualS <= e.P90S {
		t.covered++
	}
}

func (t *tally) score(name string) Score {
	s := Score{Type: name, Rows: t.rows, Scored: len(t.actualS), Memory: t.memory.score()}
	if t.aboutS > 1e-9*float64(s.Scored) {
		s.RAE = new(t.errorS / t.aboutS)
	}
	if len(t.relative) > 0 {
		slices.Sort(t.relative)
		s.MedianRelativeError = new(stat.Quantile(0.5, stat.Empirical, t.relative, nil))
	}
	if s.Scored > 0 {
		s.P90Coverage = new(float64(t.covered) / float64(s.Scored))
	}
	return s
}
