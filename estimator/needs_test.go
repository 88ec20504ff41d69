package estimator_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/formats"
)

func using(peakMB, cores float64) *workflow.HistoryRow {
	r := row("a", "", 1e6, 10)
	r.Usage = workflow.UsageOf(peakMB*1e6, cores)
	return r
}

func learnTimes(a *estimator.Auto, times int, r *workflow.HistoryRow) sched.Needs {
	for range times {
		a.Learn(r)
	}
	return a.Needs(&r.Run)
}

func TestMemoryOnEager(t *testing.T) {
	const path = "../../shared/data/history/eager.jsonl"
	if _, err := os.Stat(path); err != nil {
		t.Skip(err)
	}
	report, err := (&estimator.Evaluation{Estimator: estimator.NewAuto()}).Run(formats.ReadHistories(path))
	if err != nil {
		t.Fatal(err)
	}
	s := report.Memory
	if s.Learned.Coverage < 0.95 || s.Learned.Reserved >= s.Largest.Reserved {
		t.Errorf("got %+v", s)
	}
}

func TestAFirstRunCountsAsAMiss(t *testing.T) {
	history := func(yield func(*workflow.HistoryRow, error) bool) {
		for _, peakMB := range []float64{100, 0, 120, 80, 500} {
			yield(using(peakMB, 0), nil)
		}
	}
	report, err := (&estimator.Evaluation{Estimator: estimator.NewAuto()}).Run(history)
	if err != nil {
		t.Fatal(err)
	}
	s := report.Memory
	if s.Rows != 4 || s.Learned.Coverage != 0.5 || s.Largest.Coverage != 0.25 || s.Largest.Reserved != 340.0/800 {
		t.Errorf("got %+v", s)
	}
}

func TestTheMarginOfMemoryShrinksAsRunsAgree(t *testing.T) {
	a := estimator.NewAuto()
	first := learnTimes(a, 1, using(100, 0))
	near(t, "the peak after one run", first.PeakBytes, 100e6, 0.001)
	near(t, "reserved after one run", first.MemoryBytes, 150e6, 0.01)
	near(t, "reserved after twenty", learnTimes(a, 19, using(100, 0)).MemoryBytes, 101e6, 0.01)
}

func TestALargerInputThanAnyBeforeGetsMoreMemory(t *testing.T) {
	a := estimator.NewAuto()
	for i := range 20 {
		r := using(float64(100+10*i), 0)
		r.InputBytes = float64(100+10*i) * 1e6
		a.Learn(r)
	}
	near(t, "at twice the largest", a.Needs(&workflow.Run{Type: "a", InputBytes: 580e6}).MemoryBytes, 640e6, 0.1)
}

func TestRunsWithPoorSamplesNeverLowerMemory(t *testing.T) {
	a := estimator.NewAuto()
	brief := row("a", "", 1e6, 0.01)
	brief.Usage = workflow.Usage{"t_s": {0.01}, "rss_mb": {0}, "cpu_pct": {900}}
	if needs := learnTimes(a, 5, brief); needs != (sched.Needs{}) {
		t.Errorf("runs that were never sampled have taught %+v", needs)
	}
	before := learnTimes(a, 5, using(400, 0))
	brief.Usage = workflow.Usage{"rss_mb": {20, 20}}
	if after := learnTimes(a, 300, brief); after != before {
		t.Errorf("%+v has become %+v", before, after)
	}
	brief.Usage = workflow.Usage{"rss_mb": {900, 900}}
	if after := learnTimes(a, 1, brief); after.MemoryBytes < 900e6 {
		t.Errorf("after a sample of 900 MB it reserves %g", after.MemoryBytes)
	}
}

func TestAKillTeachesALowerBoundThatLapses(t *testing.T) {
	a, killed := estimator.NewAuto(), using(400, 4)
	a.LearnKill(killed)
	if got := a.Needs(&killed.Run); got != (sched.Needs{PeakBytes: 600e6, MemoryBytes: 600e6}) || predict(a, killed).P50S >= 0 {
		t.Errorf("it needs %+v, and takes %v", got, predict(a, killed))
	}
	if got := a.Needs(&workflow.Run{Type: "a", InputBytes: 1e3}); got != (sched.Needs{}) {
		t.Errorf("a run with a thousandth of the input needs %+v", got)
	}
	near(t, "after 31 smaller runs", learnTimes(a, 31, using(100, 0)).PeakBytes, 600e6, 0)
	near(t, "after 32", learnTimes(a, 1, using(100, 0)).PeakBytes, 100e6, 0.01)
}

func TestARunIsNoticedUntilItIsLearned(t *testing.T) {
	a, r := estimator.NewAuto(), using(100, 3)
	a.Notice("a", r.RuntimeS, r.Usage, false)
	if got := a.Needs(&r.Run); got != (sched.Needs{Cores: 3, PeakBytes: 100e6, MemoryBytes: 150e6}) {
		t.Errorf("it needs %+v", got)
	}
	learned := learnTimes(a, 20, r)
	near(t, "once it is learned", learned.MemoryBytes, 101e6, 0.01)
	a.Notice("a", r.RuntimeS, r.Usage, false)
	near(t, "after another success", a.Needs(&r.Run).MemoryBytes, learned.MemoryBytes, 0)
	a.Notice("a", r.RuntimeS, r.Usage, true)
	near(t, "after a kill", a.Needs(&r.Run).PeakBytes, 150e6, 0)
}

func TestCoresRiseAtOnceAndFallOnlyForGoodReason(t *testing.T) {
	type runs struct {
		count, nodeCores int
		used             float64
	}
	for name, c := range map[string]struct {
		history []runs
		want    int
	}{
		"it sleeps":                      {[]runs{{20, 4, 0.02}}, 0},
		"one thread and a helper":        {[]runs{{20, 4, 1.3}}, 0},
		"one run had the node to itself": {[]runs{{9, 4, 1}, {1, 4, 3.8}}, 4},
		"it shares an overdrawn node":    {[]runs{{1, 4, 4}, {99, 4, 4 * 4.0 / 7}}, 4},
		"it moves to smaller nodes":      {[]runs{{1, 8, 8}, {99, 4, 3.5}, {99, 1, 0.3}}, 8},
		"a short spell of other load":    {[]runs{{1, 4, 4}, {7, 4, 1}, {1, 4, 4}, {7, 4, 1}}, 4},
		"it has been made to use two":    {[]runs{{1, 8, 8}, {8, 8, 2}}, 2},
		"it has been made to use one":    {[]runs{{1, 4, 2}, {8, 4, 1}}, 0},
	} {
		a := estimator.NewAuto()
		var got sched.Needs
		for _, some := range c.history {
			r := using(0, some.used)
			r.Cores = some.nodeCores
			got = learnTimes(a, some.count, r)
		}
		if got.Cores != c.want {
			t.Errorf("%s: it needs %d cores, want %d", name, got.Cores, c.want)
		}
	}
}

// oracle predicts a series that tops out at the run's guess, which nothing else goes by for memory.
type oracle struct{}

func (oracle) Forecast(r *workflow.Run, hosts []workflow.Host) *estimator.Forecast {
	values := slices.Repeat([]float32{1000, 1}, estimator.Steps*len(hosts))
	values[len(values)/2+1] = float32(r.GuessS)
	return &estimator.Forecast{Metrics: []string{"rss_mb"}, Hosts: len(hosts), Values: values}
}

func TestTheLSTMsSeriesVotesOnMemory(t *testing.T) {
	a, rng := estimator.NewAuto(), rand.New(rand.NewPCG(1, 1))
	a.Use(oracle{})
	for range 200 {
		peakMB := 100 + 900*rng.Float64()
		r := using(peakMB, 0)
		r.GuessS = peakMB
		a.Learn(r)
	}
	near(t, "a run that it predicts to be small", a.Needs(&workflow.Run{Type: "a", InputBytes: 1e6, GuessS: 200}).MemoryBytes, 220e6, 0.15)
}

func TestNeedsOutliveARestart(t *testing.T) {
	a := restoreFrom(t, nil, nil)
	rng := rand.New(rand.NewPCG(2, 2))
	for range 50 {
		a.Learn(using(100+50*rng.Float64(), 3))
	}
	killed := using(400, 0)
	killed.Type = "killed"
	a.LearnKill(killed)
	c := a.Checkpoint(true)
	again := restoreFrom(t, c.Shared, c.Types)
	for _, r := range []*workflow.HistoryRow{using(170, 1), killed} {
		for more := range 2 {
			want := learnTimes(a, more, r)
			got := learnTimes(again, more, r)
			if got != want || got.MemoryBytes == 0 {
				t.Errorf("%s needs %+v, and did %+v", r.Type, got, want)
			}
		}
	}
}

func TestANoOpTaskNeedsNothingAndCostsNoAllocation(t *testing.T) {
	p := &estimator.Planner{Auto: restoreFrom(t, nil, nil)}
	r := using(2, 1)
	p.Learn(r)
	if needs := p.Auto.Needs(&r.Run); needs != (sched.Needs{}) {
		t.Errorf("it needs %+v", needs)
	}
	task := &sched.Task{Spec: &workflow.Task{Type: "a"}}
	allocations := testing.AllocsPerRun(10, func() {
		p.Needs(task)
		p.Notice("a", 0.001, r.Usage, false)
	})
	if allocations > 0 {
		t.Errorf("it costs %g", allocations)
	}
}
