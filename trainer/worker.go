package trainer

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/trainer/internal/actors"
	"github.com/verge-runtime/verge/trainer/internal/nn"
)

// worker is one goroutine's view of the networks.
type worker struct {
	net, critic *nn.Net
	actors      actors.Actors

	// A policy with weights of its own, for validation and evolution.
	weights []float32
	greedy  sched.Policy

	batch  []*actors.Decision
	states []float32
	health Health
}

func (t *Trainer) newWorker() *worker {
	shape := t.arch.Shape()
	w := &worker{net: shape.Bind(t.state.Actors), critic: t.criticShape().Bind(t.state.Critic), weights: make([]float32, shape.Size())}
	w.actors, w.greedy = t.arch.Bind(w.net), &actors.Greedy{Actors: t.arch.Bind(shape.Bind(w.weights))}
	return w
}

// parallel runs jobs 0 to n-1, each on whichever worker is free. No result may
// depend on which that is.
func (t *Trainer) parallel(n int, job func(w *worker, i int) error) error {
	var next atomic.Int64
	errs := make([]error, min(n, runtime.GOMAXPROCS(0), len(t.workers)))
	work := func(k int) {
		for i := int(next.Add(1)) - 1; i < n && errs[k] == nil; i = int(next.Add(1)) - 1 {
			errs[k] = job(t.workers[k], i)
		}
	}
	var running sync.WaitGroup
	for k := 1; k < len(errs); k++ {
		running.Go(func() { work(k) })
	}
	work(0)
	running.Wait()
	return errors.Join(errs...)
}
