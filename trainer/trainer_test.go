package trainer

import (
	"bytes"
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/policies/onnxhost"
	"github.com/verge-runtime/verge/sim"
	"github.com/verge-runtime/verge/sim/scenario"
	"github.com/verge-runtime/verge/trainer/internal/actors"
	"github.com/verge-runtime/verge/wasm/heuristics"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newTrainer(arch string, s *scenario.Scenario, count int, steps int64) *Trainer {
	s.Count = count
	return must(New(Config{Arch: arch, Workload: Workload{Name: s.Name, Training: []Case{{Scenario: s}}}, Seed: 1, Steps: steps, DeadlineTarget: DefaultDeadlineTarget}))
}

// stir gives the actors weights of the size that they have after training.
func stir(t *Trainer) {
	copy(t.state.Actors, t.arch.Shape().Random(rand.New(rand.NewPCG(2, 2)), 1))
	t.state.Best = t.state.Actors
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	for _, arch := range []string{"set", "paper"} {
		tr, rng := newTrainer(arch, scenario.Site(), 4, 1), rand.New(rand.NewPCG(1, 1))
		stir(tr)
		w, ep := tr.workers[0], &episode{}
		if err := ep.play(w, tr.envs[0], 1, 1, false); err != nil {
			t.Fatal(err)
		}
		var steps []*step
		for i := range ep.steps {
			s := &ep.steps[i]
			s.advantage, s.target = float32(rng.NormFloat64()), float32(rng.NormFloat64())
			s.logProbs[1] += float32(i%3-1) / 2 // so that some ratios are clipped
			steps = append(steps, s)
		}
		loss := func() float64 {
			return w.gradients(actors.Networks{Tier: true, Node: true, Critic: true}, steps, 1, 0.1)
		}
		centre := loss()
		for name, v := range map[string][2][]float32{"actors": {tr.state.Actors, slices.Clone(w.net.Grads)}, "critic": {tr.state.Critic, slices.Clone(w.critic.Grads)}} {
			weights, grads := v[0], v[1]
			const nudge = 1e-3
			checked := 0
			for try := 0; try < 5000 && checked < 200; try++ {
				i := try // the first layers, then any
				if try > 100 {
					i = rng.IntN(len(weights))
				}
				original := weights[i]
				weights[i] = original + nudge
				up := (loss() - centre) / nudge
				weights[i] = original - nudge
				down := (centre - loss()) / nudge
				weights[i] = original
				slope := (up + down) / 2
				tolerance := 0.004 + 0.01*math.Abs(slope)
				if math.Abs(up-down) > tolerance {
					continue // the nudge crosses the corner of a ReLU or a maximum
				}
				if math.Abs(slope-float64(grads[i])) > tolerance {
					t.Errorf("%s %s, weight %d: the gradient is %g and the slope %g", arch, name, i, grads[i], slope)
				}
				if math.Abs(slope) > 5*tolerance {
					checked++
				}
			}
			if checked < 100 {
				t.Errorf("%s %s: only %d slopes were steep enough to tell", arch, name, checked)
			}
		}
	}
}

// compareWithONNX plays a scenario, and returns the largest gap between the two
// runtimes' outputs, as a share of the larger of the output and 1.
func compareWithONNX(t *testing.T, tr *Trainer, s *scenario.Scenario) (worst float64) {
	host := must(onnxhost.Load(must(tr.Export(nil))))
	defer host.Close()
	var d actors.Decision
	compare := func(ours, theirs float32) {
		worst = max(worst, math.Abs(float64(ours-theirs))/max(1, math.Abs(float64(ours))))
	}
	must(sim.Run(s.Cluster, s.Arrivals(1), policies.Native(func(o *observation.Observation) int {
		ours := tr.workers[0].actors
		logits, scores := slices.Clone(ours.Observe(o, &d, false)), must(host.NodeScores(o))
		for d.Chosen = range 2 {
			for k, node := range d.Offered() {
				compare(ours.Within(&d)[k], scores[node])
			}
		}
		if tiers := must(host.TierScores(o)); !d.OneTier() {
			compare(logits[0], tiers[0])
			compare(logits[1], tiers[1])
		}
		return heuristics.Thrift(o)
	}), sim.Options{}))
	t.Logf("%s on %s: the largest gap is %.2g", tr.Arch, s.Name, worst)
	return worst
}

func TestONNXRuntimeMatchesTheTrainer(t *testing.T) {
	for _, s := range []*scenario.Scenario{scenario.Paper(), scenario.Site()} {
		for _, arch := range []string{"set", "paper", "shipped"} {
			var tr *Trainer
			if arch == "shipped" {
				tr = newTrainer("set", s, 100, 1)
				if err := tr.arch.Import(must((&policies.Source{Name: policies.Default}).Trained()), tr.workers[0].net); err != nil {
					t.Fatal(err)
				}
				tr.state.Best = tr.state.Actors
			} else {
				tr = newTrainer(arch, s, 100, 1)
				stir(tr)
			}
			if worst := compareWithONNX(t, tr, s); !(worst <= 1e-5) {
				t.Errorf("%s on %s: outputs differ by %g", arch, s.Name, worst)
			}
		}
	}
}

// The shipped files hold the features as they were when it was trained.
func TestTheShippedPolicyIsOfThisArchitecture(t *testing.T) {
	shipped := must((&policies.Source{Name: policies.Default}).Trained())
	net := actors.Set{}.Shape().Bind(make([]float32, actors.Set{}.Shape().Size()))
	if err := (actors.Set{}).Import(shipped, net); err != nil {
		t.Fatal(err)
	}
	if tier, node, err := (actors.Set{}).Export(net); err != nil || !bytes.Equal(tier, shipped.Tier) || !bytes.Equal(node, shipped.Node) {
		t.Errorf("exporting its weights again gives other files (%v); run make models", err)
	}
}

func train(tr *Trainer, stopAt float64) *bundle.Bundle {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	tr.Report = func(p Progress) {
		if p.Done >= stopAt {
			stop()
		}
	}
	if err := tr.Run(ctx); err != nil {
		panic(err)
	}
	return must(tr.Export(nil))
}

func TestARunIsRepeatableAcrossAStopAndOnOtherCores(t *testing.T) {
	fresh := func() *Trainer {
		tr := newTrainer("set", scenario.Paper(), 50, 12_000)
		tr.method.stepsPerIteration, tr.envs = 1500, append(tr.envs, tr.envs[0]) // small iterations, and one validation run
		return tr
	}
	whole := fresh()
	train(whole, 1)

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	first, second, dir := fresh(), fresh(), t.TempDir()
	if train(first, 0.2); first.Done() == 1 {
		t.Fatal("the run did not stop early")
	}
	if err := first.SaveCheckpoint(dir); err != nil {
		t.Fatal(err)
	}
	if err := second.Resume(dir); err != nil {
		t.Fatal(err)
	}
	if train(second, 1); !slices.Equal(whole.state.Actors, second.state.Actors) || !slices.Equal(whole.state.Best, second.state.Best) {
		t.Error("the resumed run ended with other weights")
	}
	if err := newTrainer("set", scenario.Site(), 50, 1).Resume(dir); err == nil {
		t.Error("a run on another workload took the checkpoint")
	}
}

func TestTrainingFromScratchBeatsEFTAndEDA(t *testing.T) {
	s := scenario.Paper()
	host := must(onnxhost.Load(train(newTrainer("set", s, 1000, 1_000_000), 1)))
	defer host.Close()
	ours := must(sim.Run(s.Cluster, s.Arrivals(7), host, sim.Options{}))
	eft := must(sim.Run(s.Cluster, s.Arrivals(7), policies.Native(heuristics.EFT), sim.Options{}))
	eda := must(sim.Run(s.Cluster, s.Arrivals(7), policies.Native(heuristics.EDA), sim.Options{}))
	if ours.EnergyJoules > 0.6*min(eft.EnergyJoules, eda.EnergyJoules) || ours.HitRate() < eda.HitRate() {
		t.Errorf("trained: %+v\neft: %+v\neda: %+v", ours, eft, eda)
	}
}

func BenchmarkTraining(b *testing.B) {
	for _, arch := range []string{"set", "paper"} {
		b.Run(arch, func(b *testing.B) {
			tr := newTrainer(arch, scenario.Paper(), 1000, math.MaxInt64)
			for b.Loop() {
				must(tr.ppoIteration())
				tr.state.Iteration++
			}
			b.ReportMetric(float64(tr.state.Steps)/b.Elapsed().Seconds(), "steps/s")
		})
	}
}
