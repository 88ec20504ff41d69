package estimator_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/trainer/lstm"
)

func row(taskType, node string, bytes, runtimeS float64) *workflow.HistoryRow {
	return &workflow.HistoryRow{Run: workflow.Run{Type: taskType, InputBytes: bytes, Host: workflow.Host{Node: node}}, RuntimeS: runtimeS}
}

func predict(e estimator.Estimator, r *workflow.HistoryRow) estimator.Estimate {
	out := []estimator.Estimate{{P50S: -1}}
	e.Predict(&r.Run, []workflow.Host{r.Host}, out)
	return out[0]
}

func near(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if !(math.Abs(got-want) <= share*want) {
		t.Errorf("%s: got %g, want %g within %g%%", what, got, want, 100*share)
	}
}

func TestUsefulFromTheSecondRun(t *testing.T) {
	a := estimator.NewAuto()
	if a.Predict(&workflow.Run{Type: "a"}, nil, nil) {
		t.Error("it claims to know a type that it has not seen")
	}
	first := row("a", "pi", 1e6, 12)
	first.GuessS, first.OutputBytes = 3, new(5e5)
	a.Learn(first)
	near(t, "the same again", predict(a, first).P50S, 12, 0.001)
	bytes, _ := a.OutputBytes(&first.Run)
	near(t, "its outputs", bytes, 5e5, 0.001)
	first.GuessS = 30
	near(t, "with ten times the guess", predict(a, first).P50S, 120, 0.05)
}

func TestItCarriesToOtherNodes(t *testing.T) {
	a := estimator.NewAuto()
	for i := range 20 {
		r := row("old", "pi", float64(i+1)*1e6, float64(i+1)*8)
		r.Speed = 0.25
		a.Learn(r)
		a.Learn(row("old", "box", r.InputBytes, r.RuntimeS/2))
	}
	r := row("new", "pi", 1e6, 100)
	a.Learn(r)
	near(t, "a node that only another type has run on", predict(a, row("new", "box", 1e6, 0)).P50S, 50, 0.15)

	b := estimator.NewAuto()
	r.Speed = 0.25
	b.Learn(r)
	r.Host = workflow.Host{Node: "vm", Speed: 1}
	near(t, "a node known only by its stated speed", predict(b, r).P50S, 25, 0.01)
}

func TestItFollowsDriftButNotOneWildRun(t *testing.T) {
	a, rng := estimator.NewAuto(), rand.New(rand.NewPCG(1, 1))
	feed := func(runs int, sPerMB float64) {
		for range runs {
			mb := 1 + 99*rng.Float64()
			a.Learn(row("a", "n"+strconv.Itoa(rng.IntN(3)), mb*1e6, mb*sPerMB*(0.95+0.1*rng.Float64())))
		}
	}
	feed(1500, 1)
	a.Learn(row("a", "n0", 50e6, 1e7))
	near(t, "after a wild run", predict(a, row("a", "n0", 50e6, 0)).P50S, 50, 0.05)
	feed(15, 3)
	near(t, "15 runs after it became three times slower", predict(a, row("a", "n0", 50e6, 0)).P50S, 150, 0.1)
}

// odd draws rows from all over the range that a history may hold.
func odd(rng *rand.Rand, types int) *workflow.HistoryRow {
	amount := func() float64 {
		return [...]float64{0, 1e-9, 1, 1e18, 1e3 * rng.Float64(), math.Exp(40 * rng.Float64())}[rng.IntN(6)]
	}
	r := row(strconv.Itoa(rng.IntN(types)), strconv.Itoa(rng.IntN(5)), amount(), amount())
	r.GuessS, r.Speed, r.MemoryBytes, r.OutputBytes = amount(), amount(), amount(), new(amount())
	for range rng.IntN(7) {
		r.InputSizes = append(r.InputSizes, amount())
	}
	r.Usage = workflow.Usage{}
	for range rng.IntN(5) {
		for _, name := range []string{workflow.SampleTimes, "a", "b"} {
			r.Usage[name] = append(r.Usage[name], amount()-amount())
		}
	}
	return r
}

// methods returns a new evaluation of each method.
func methods() map[string]*estimator.Evaluation {
	paper := func(m estimator.Method, f estimator.Forecaster) estimator.Estimator {
		return estimator.NewPaper(m, estimator.PaperSettings{Lag: 2, Threshold: 0.1, Window: 30}, f)
	}
	own, autos, auto := lstm.NewOnline(1), lstm.NewOnline(1), estimator.NewAuto()
	auto.Use(autos)
	return map[string]*estimator.Evaluation{
		"auto":           {Estimator: estimator.NewAuto()},
		"auto with LSTM": {Estimator: auto, Learned: autos.Learn},
		"baseline":       {Estimator: paper(estimator.Baseline, nil)},
		"two-stage":      {Estimator: paper(estimator.TwoStage, nil)},
		"lstm-knn":       {Estimator: paper(estimator.LSTMKNN, own), Learned: own.Learn},
	}
}

func evaluate(t *testing.T, e *estimator.Evaluation, rows []*workflow.HistoryRow) (report *estimator.Report, predicted []estimator.Estimate) {
	e.Predicted = func(p *estimator.Estimate) {
		if predicted = append(predicted, estimator.Estimate{}); p != nil {
			predicted[len(predicted)-1] = *p
		}
	}
	report, err := e.Run(func(yield func(*workflow.HistoryRow, error) bool) {
		for i := 0; i < len(rows) && yield(rows[i], nil); i++ {
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return report, predicted
}

func TestEstimatesAreAlwaysFiniteAndInOrder(t *testing.T) {
	for seed := range uint64(4) {
		rng := rand.New(rand.NewPCG(seed, 2))
		var rows []*workflow.HistoryRow
		for range 150 {
			rows = append(rows, odd(rng, 8))
		}
		for name, e := range methods() {
			_, predicted := evaluate(t, e, rows)
			for i, p := range predicted {
				if !(p.P50S >= 0 && p.P90S >= p.P50S && p.P90S < math.MaxFloat64) {
					t.Fatalf("seed %d, %s, row %d: %+v", seed, name, i, p)
				}
			}
		}
	}
}

// A run's outcome is changed in every way. Its own prediction must not move, and a later one must.
func TestNothingKnownOnlyAfterARunReachesItsPrediction(t *testing.T) {
	const changed = 25
	history := func(factor float64) (rows []*workflow.HistoryRow) {
		rng := rand.New(rand.NewPCG(3, 3))
		for i := range 40 {
			r := row("a", "", float64(1+i%5), 10+10*rng.Float64())
			r.OutputBytes, r.Usage = new(1e3), workflow.Usage{"rchar": {r.RuntimeS, 15, 3 * r.RuntimeS, 40}}
			if i == changed && factor != 1 {
				r.RuntimeS, r.OutputBytes, r.Usage = factor*r.RuntimeS, new(1e9), workflow.Usage{"rchar": slices.Repeat([]float64{9e9, 1}, 50)}
			}
			rows = append(rows, r)
		}
		return rows
	}
	others := methods()
	for name, e := range methods() {
		_, a := evaluate(t, e, history(1))
		_, b := evaluate(t, others[name], history(50))
		if !slices.Equal(a[:changed+1], b[:changed+1]) || slices.Equal(a, b) {
			t.Errorf("%s:\n%v\n%v", name, a[changed:], b[changed:])
		}
	}
}

func TestScoresByHand(t *testing.T) {
	// The nearest neighbour says 10, 20 and 100. The means are 30 and 150.
	rows := []*workflow.HistoryRow{row("a", "", 0, 10), row("b", "", 0, 100), row("a", "", 0, 20), row("a", "", 0, 60), row("b", "", 0, 200)}
	report, _ := evaluate(t, methods()["baseline"], rows)
	near(t, "RAE", *report.RAE, (10.0+40+100)/(10+30+50), 1e-12)
	near(t, "RAE of a", *report.Types[0].RAE, 50.0/40, 1e-12)
	near(t, "median relative error", *report.MedianRelativeError, 0.5, 1e-12)

	batch := methods()["baseline"]
	batch.Batch = 0.3 // the first of each
	report, _ = evaluate(t, batch, rows)
	near(t, "RAE in a batch", *report.RAE, (10.0+50+100)/(10+30+50), 1e-12)
}

func TestCheckpointsLoseNothing(t *testing.T) {
	archive, reads := map[string][]byte{}, 0
	restore := func(shared []byte) *estimator.Auto {
		a, err := estimator.Restore(shared, estimator.Archive{
			Type:  func(name string) ([]byte, error) { reads++; return archive[name], nil },
			Fault: func(name string, err error) { t.Fatal(name, err) },
		})
		if err != nil {
			t.Fatal(err)
		}
		return a
	}
	const types, rows = 12_000, 40_000
	rng, whole, paged := rand.New(rand.NewPCG(4, 4)), estimator.NewAuto(), restore(nil)
	var unstored []*estimator.Checkpoint
	for i := range rows {
		r := odd(rng, types)
		a, _ := whole.OutputBytes(&r.Run)
		b, _ := paged.OutputBytes(&r.Run)
		if want, got := fmt.Sprint(predict(whole, r), a), fmt.Sprint(predict(paged, r), b); got != want {
			t.Fatalf("row %d: got %s, want %s", i, got, want)
		}
		whole.Learn(r)
		paged.Learn(r)
		restart := i == rows*9/10
		if c := paged.Checkpoint(restart); c != nil {
			unstored = append(unstored, c)
		}
		for ; len(unstored) > 2 || restart && len(unstored) > 0; unstored = unstored[1:] { // the archive lags
			maps.Copy(archive, unstored[0].Types)
			if unstored[0].Stored(); restart {
				paged = restore(unstored[0].Shared)
			}
		}
	}
	if reads < types+5000 { // the restart accounts for under 4,000
		t.Errorf("only %d reads of the archive, so types are not leaving memory", reads)
	}
}
