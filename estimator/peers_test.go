package estimator_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
)

// Four workflows are under way at a time. Each has a run time of its own, which no size shows.
func TestARunIsLikeThoseSubmittedWithIt(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(10, 10))}
	var open [4]*workflow.HistoryRow
	var rows []*workflow.HistoryRow
	for i := range 600 {
		k := d.IntN(len(open))
		if open[k] == nil || d.IntN(20) == 0 {
			open[k] = row("a", "", 0, d.between(10, 300))
			open[k].Submitted = time.Unix(1e9+60*int64(i), 0)
		}
		r := *open[k]
		r.RuntimeS *= d.noise(0.05)
		rows = append(rows, &r)
	}
	with, _, _ := errorOf(estimator.NewAuto(), rows)
	for _, r := range rows {
		r.Submitted = time.Time{}
	}
	without, _, _ := errorOf(estimator.NewAuto(), rows)
	if with > 0.3*without {
		t.Errorf("its error is %.0f s with the times of submission, and %.0f s without", with, without)
	}
}

func TestARunIsLikeThoseWithTheSameGuess(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(11, 11))}
	guessesS, runtimesS := []float64{60, 600, 3600}, []float64{50, 20, 900}
	run := func(i int) *workflow.HistoryRow {
		r := row("a", "", 0, runtimesS[i]*d.noise(0.05))
		r.GuessS = guessesS[i]
		return r
	}
	a := estimator.NewAuto()
	for range 60 {
		a.Learn(run(d.IntN(len(guessesS))))
	}
	for i, want := range runtimesS {
		near(t, "with a guess that is far out", predict(a, run(i)).P50S, want, 0.1)
	}
}
