package gateway

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/runtime/internal/dispatch"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// loop gives the dispatcher its clock and its timer, and lets one goroutine at a time use it.
// Nothing waits for a disk, a process or the network while it holds the lock.
type loop struct {
	began   time.Time
	cluster atomic.Pointer[cluster.Cluster] // as the dispatcher has it

	mu         sync.Mutex
	dispatcher *dispatch.Dispatcher
	timer      *time.Timer
	timerAt    float64
}

// now is the dispatcher's clock. It is monotonic, so the wall clock may jump.
func (l *loop) now() float64 { return time.Since(l.began).Seconds() }

// do runs a function that may use the dispatcher, and carries out all that follows from it.
func (l *loop) do(event func(*dispatch.Dispatcher)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	next := l.dispatcher.Do(now, func() { event(l.dispatcher) })
	l.cluster.Store(l.dispatcher.Site.Cluster())
	if l.timer != nil && !math.IsInf(next, 1) && (next < l.timerAt || l.timerAt <= now) {
		l.timerAt = next
		l.timer.Reset(wire.Duration(next-now) + time.Microsecond)
	}
}

// call is do for a function of the dispatcher's own.
func (l *loop) call(done func()) { l.do(func(*dispatch.Dispatcher) { done() }) }

func (l *loop) poke() { l.call(func() {}) }

func (l *loop) start() {
	l.call(func() { l.timer = time.AfterFunc(time.Hour, l.poke) })
}

func (l *loop) stop() {
	l.call(func() {
		if l.timer != nil {
			l.timer.Stop()
			l.timer = nil
		}
	})
}

// await is do for something that calls done later, unless it fails at once.
func (l *loop) await(ctx context.Context, begin func(d *dispatch.Dispatcher, done func(error)) error) error {
	outcome := make(chan error, 1)
	l.do(func(d *dispatch.Dispatcher) {
		if err := begin(d, func(err error) { outcome <- err }); err != nil {
			outcome <- err
		}
	})
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
