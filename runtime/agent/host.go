package agent

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/verge-runtime/verge/runtime/internal/wire"
	"github.com/verge-runtime/verge/runtime/internal/worker"
)

// The agent is its worker's Host. Work runs in goroutines, which report back through do.

// do lets a function use the worker, unless the agent has stopped.
func (a *agent) do(use func(*worker.Worker)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.talking.Err() == nil {
		use(a.worker)
	}
}

// then does some work in the background, and gives its result to a function of the worker's.
func then[T any](a *agent, work func() T, done func(T)) {
	a.background.Go(func() {
		result := work()
		a.do(func(*worker.Worker) { done(result) })
	})
}

func (a *agent) After(seconds float64, do func()) {
	time.AfterFunc(wire.Duration(seconds), func() { a.do(func(*worker.Worker) { do() }) })
}

func (a *agent) Announce(h *wire.Heartbeat) {
	h.ForeignCores, h.Machine = a.load.foreignCores(), a.Machine
	subject := wire.HeartbeatSubject(a.credential.ID)
	_ = a.conn.Publish(subject, wire.Seal(a.credential.Secret, subject, h)) // another follows
}

func (a *agent) Ask(r *wire.Report, timeoutS float64, done func(*wire.Ack)) {
	then(a, func() *wire.Ack {
		ack, err := ask[wire.Report, wire.Ack](a.talking, a.conn, a.credential, wire.ReportSubject(a.credential.ID), r, wire.Duration(timeoutS))
		if errors.Is(err, nats.ErrMaxPayload) && r.Response != nil {
			r.Response = &wire.Response{Error: "its result is larger than NATS's max_payload"}
		}
		if err != nil {
			return nil
		}
		return ack
	}, done)
}

func (a *agent) Serve(r *wire.Request, done func(*wire.Response)) (stop func(error)) {
	ctx, stop := context.WithCancelCause(a.talking)
	then(a, func() *wire.Response {
		defer stop(nil)
		switch {
		case r.Check != nil:
			return a.check(ctx, r)
		case r.Identify != nil:
			return a.files.identifyAll(r)
		case r.Send != nil:
			return a.send(ctx, r)
		case r.Receive != nil:
			return a.receive(ctx, r)
		}
		return &wire.Response{Error: "the agent does not know this kind of request; upgrade it"}
	}, done)
	return stop
}

// report waits until the gateway has acknowledged a report. It returns nil if ctx ends first.
func (a *agent) report(ctx context.Context, r *wire.Report) *wire.Ack {
	acks := make(chan *wire.Ack, 1)
	a.do(func(w *worker.Worker) {
		w.Report(r, func() bool { return ctx.Err() == nil }, func(ack *wire.Ack) { acks <- ack })
	})
	select {
	case ack := <-acks:
		return ack
	case <-ctx.Done():
		return nil
	}
}
