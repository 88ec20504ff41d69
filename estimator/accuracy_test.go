package estimator_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
)

// errorOf returns an estimator's absolute error over a history, and how many runs passed their p90.
func errorOf(e estimator.Estimator, rows []*workflow.HistoryRow) (errorS float64, scored, late int) {
	for _, r := range rows {
		p := predict(e, r)
		e.Learn(r)
		if p.P50S < 0 {
			continue
		}
		errorS += math.Abs(p.P50S - r.RuntimeS)
		scored++
		if r.RuntimeS > p.P90S {
			late++
		}
	}
	return errorS, scored, late
}

func TestAgainstSimpleMethodsOnEachFamily(t *testing.T) {
	mean := 1.0
	for _, f := range families {
		var autoS float64
		var simpleS [simpleMethods]float64
		var scored, late int
		for seed := range uint64(4) {
			rows := f.history(seed)
			errorS, rowsScored, rowsLate := errorOf(estimator.NewAuto(), rows)
			autoS += errorS
			scored += rowsScored
			late += rowsLate
			for k, errorS := range simpleErrors(rows) {
				simpleS[k] += errorS
			}
		}
		ratio := autoS / slices.Min(simpleS[:])
		covered := 1 - float64(late)/float64(scored)
		mean *= math.Pow(ratio, 1/float64(len(families)))
		t.Logf("%s: %.2f of the best simple method's error, %.0f%% under p90", f.name, ratio, 100*covered)
		if !(ratio <= f.most) || covered < 0.8 || covered > 0.97 {
			t.Errorf("%s: want at most %g, and from 80%% to 97%%", f.name, f.most)
		}
	}
	t.Logf("geometric mean: %.2f", mean)
	if mean > 0.85 {
		t.Error("that is above 0.85")
	}
}

// Sizes a few bytes apart must be told apart, however large the input that all runs share.
func TestASmallInputIsNotLostBesideALargeOne(t *testing.T) {
	runtimes := []float64{4, 390, 9, 115, 30}
	for _, shared := range []float64{0, 1e8, 6e9, 1e13} {
		for name, e := range map[string]estimator.Estimator{
			"auto":     estimator.NewAuto(),
			"baseline": estimator.NewPaper(estimator.Baseline, estimator.DefaultPaperSettings, nil),
		} {
			rng := rand.New(rand.NewPCG(5, 5))
			for range 60 {
				i := rng.IntN(len(runtimes))
				e.Learn(row("a", "", shared+float64(3*i), runtimes[i]))
			}
			for i, want := range runtimes {
				near(t, name, predict(e, row("a", "", shared+float64(3*i), 0)).P50S, want, 0.02)
			}
		}
	}
}

func TestFromAFewRunsNoEstimatePassesTenTimesTheLongest(t *testing.T) {
	for seed := range uint64(3) {
		rng := rand.New(rand.NewPCG(seed, 6))
		d := dice{rng}
		var rows []*workflow.HistoryRow
		for range 120 {
			r := odd(rng, 12)
			r.RuntimeS = d.between(1, 1000) // any size and guess, but no run so long that the bound is idle
			r.Speed = d.between(0.2, 2)
			rows = append(rows, r)
		}
		for name, e := range methods() {
			_, predicted := evaluate(t, e, rows)
			longest := map[string]float64{}
			for i, r := range rows {
				p := predicted[i]
				if max(p.P50S, p.P90S) > 10*longest[r.Type] {
					t.Fatalf("seed %d, %s, row %d: %+v, and the longest took %g s", seed, name, i, p, longest[r.Type])
				}
				longest[r.Type] = max(longest[r.Type], r.RuntimeS)
			}
		}
	}
}

func TestTheCeilingDoesNotHideANodeStatedToBeFarSlower(t *testing.T) {
	a := estimator.NewAuto()
	r := row("a", "box", 1e6, 2)
	r.Speed = 1
	a.Learn(r)
	r.Host = workflow.Host{Node: "sensor", Speed: 0.01}
	near(t, "at a hundredth of the speed", predict(a, r).P50S, 200, 0.01)
	r.InputBytes = 1e12
	near(t, "its p90 for a far larger input", predict(a, r).P90S, 200, 0.01)
}

func TestACurveIsTrustedAsFarAsItsSizesSpread(t *testing.T) {
	narrow := estimator.NewAuto()
	for i := range 4 {
		narrow.Learn(row("a", "", 3000+300*float64(i), 50+200*float64(i)))
	}
	got := predict(narrow, row("a", "", 3e9, 0)).P50S
	if got > 3*650 {
		t.Errorf("from sizes of 3 to 4 kB and runs of up to 650 s, it says %g s for 3 GB", got)
	}

	wide, d := estimator.NewAuto(), dice{rand.New(rand.NewPCG(7, 7))}
	for range 300 {
		bytes := d.bytes(1e6, 1e8)
		wide.Learn(row("a", "", bytes, bytes/1e6*d.noise(0.05)))
	}
	near(t, "at 20 times the largest of many sizes", predict(wide, row("a", "", 2e9, 0)).P50S, 2000, 0.15)
	far := predict(wide, row("a", "", 1e18, 0))
	if far.P90S > 100*120 {
		t.Errorf("from runs of under 120 s, it says %+v", far)
	}
}

func TestInputsApartAreUsedOnceTheyAreGiven(t *testing.T) {
	a, d := estimator.NewAuto(), dice{rand.New(rand.NewPCG(8, 8))}
	run := func(clip, model float64) *workflow.HistoryRow {
		r := row("a", "", clip+model, clip/1e4)
		r.InputSizes = []float64{clip, model}
		r.OutputBytes = new(clip / 10)
		return r
	}
	for i := range 160 {
		r := run(d.bytes(1e5, 1e6), d.bytes(8e7, 1.2e8))
		if i < 100 {
			r.InputSizes = nil
		}
		a.Learn(r)
	}
	r := run(8e5, 5e8)
	near(t, "beside a far larger model", predict(a, r).P50S, 80, 0.05)
	bytes, _ := a.OutputBytes(&r.Run)
	near(t, "its outputs", bytes, 8e4, 0.05)

	last := run(3e5, 1e8)
	a.Learn(last)
	last.InputSizes = nil
	near(t, "with only a total", predict(a, last).P50S, 30, 0.05)
}
