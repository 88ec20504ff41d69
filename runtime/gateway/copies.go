package gateway

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// copies says where one file is, and where it is going. Here and below, a nil node is the
// gateway, whose local nodes all share its disk. The gateway's lock guards it.
type copies struct {
	version int // the attempt that wrote it
	places  []*node
	flights []*flight
}

// flight is a file on its way.
type flight struct {
	from, to *node
	life     period
	leg      period            // of its present try, from one source
	arrivals []*sched.Transfer // to report when it ends, however it does
	done     chan struct{}
	err      error
}

func (c *copies) isAt(n *node) bool { return slices.Contains(c.places, n) }

func (c *copies) drop(n *node) (had bool) {
	had = c.isAt(n)
	c.places = slices.DeleteFunc(c.places, func(other *node) bool { return other == n })
	return had
}

func (s *submission) dropCopies(n *node) (had bool) {
	for i := range s.files {
		had = s.files[i].drop(n) || had
		for _, f := range s.files[i].flights {
			if f.from == n {
				f.leg.end(errLost)
			}
		}
	}
	return had
}

// reset forgets a file whose producer is to run again.
func (c *copies) reset() {
	for _, f := range c.flights {
		f.life.end(errFenced)
	}
	*c = copies{}
}

// source prefers the gateway's own copy, and then one on a node that need not be woken.
func (c *copies) source() (from *node, found bool) {
	if len(c.places) == 0 || c.isAt(nil) {
		return nil, len(c.places) > 0
	}
	return c.places[max(slices.IndexFunc(c.places, (*node).isReady), 0)], true
}

// offerOutputs notes that an attempt has written its outputs, and their real sizes.
func (a *attempt) offerOutputs(sizes []int64) {
	for k, f := range a.Spec.Tasks[a.task].Outputs {
		if c := &a.files[f]; c.version != a.number {
			c.reset()
			c.version, c.places, a.Spec.Files[f].Bytes = a.number, []*node{a.place()}, float64(sizes[k])
		}
	}
}

// onAgents names a file as agents keep it. A workflow's own go by their hash, so that later workflows find them.
func (s *submission) onAgents(file, version int) (wire.File, error) {
	if producer := s.Spec.Files[file].Producer; producer != workflow.NoTask {
		return wire.File{ID: fmt.Sprintf("out.%d.%d.%d", producer, s.ordinals[file], version)}, nil
	}
	sum, err := s.Digest(file)
	return wire.File{ID: sum, Cached: true}, err
}

func (g *Gateway) fetchAll(s *submission, files []int, to *node) (awaited []*flight) {
	for _, file := range files {
		if f := g.fetch(s, file, to); f != nil {
			awaited = append(awaited, f)
		}
	}
	return awaited
}

func awaitAll(ctx context.Context, flights []*flight) error {
	for _, f := range flights {
		select {
		case <-f.done:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if f.err != nil {
			return f.err
		}
	}
	return nil
}

// fetch has a file sent to a place, once. It returns nil if it is there.
func (g *Gateway) fetch(s *submission, file int, to *node) *flight {
	c := &s.files[file]
	if c.isAt(to) {
		return nil
	} else if i := slices.IndexFunc(c.flights, func(f *flight) bool { return f.to == to }); i >= 0 {
		return c.flights[i]
	}
	f := &flight{to: to, done: make(chan struct{})}
	f.life.Context, f.life.end = context.WithCancelCause(s.ctx)
	c.flights = append(c.flights, f)
	g.flown++
	plan := transfer{g: g, submission: s, file: file, version: c.version, to: to, turn: g.flown}
	g.background.Go(func() {
		defer close(f.done)
		defer f.life.end(nil)
		for again := true; again; {
			again = g.fly(f, plan)
		}
	})
	return f
}

// fly tries one source, with both ends held awake. It reports whether to try another.
func (g *Gateway) fly(f *flight, t transfer) (again bool) {
	c := &t.files[t.file]
	var ends []*node
	var members []context.Context
	err := errNoCopy
	g.event(func(now float64) {
		var found bool
		if t.from, found = c.source(); !found || f.life.Err() != nil {
			return
		}
		err, ends = nil, slices.DeleteFunc([]*node{t.from, t.to}, func(n *node) bool { return n == nil })
		f.from = t.from
		f.leg.Context, f.leg.end = context.WithCancelCause(f.life)
		for _, n := range ends {
			g.sched.Hold(now, n.index)
			members = append(members, n.member)
		}
		t.prepare()
	})
	if err == nil {
		ctx, release := within(f.leg, members...)
		err = t.run(ctx)
		release()
	}
	g.event(func(now float64) {
		for _, n := range ends {
			g.sched.Release(now, n.index)
		}
		if errors.Is(err, fs.ErrNotExist) && f.life.Err() == nil && t.Spec.Files[t.file].Producer != workflow.NoTask {
			c.drop(t.from)
		}
		receiverLost := t.to != nil && len(members) > 0 && members[len(members)-1].Err() != nil
		if again = len(members) > 0 && err != nil && f.life.Err() == nil && !receiverLost && !c.isAt(t.from); !again {
			g.land(now, f, &t, err, receiverLost)
		}
	})
	return again
}

var errNoCopy = errors.New("no node has it any more")

func (g *Gateway) land(now float64, f *flight, t *transfer, err error, receiverLost bool) {
	c := &t.files[t.file]
	c.flights = slices.DeleteFunc(c.flights, func(other *flight) bool { return other == f })
	switch {
	case f.life.Err() != nil:
		f.err = context.Cause(f.life)
	case receiverLost:
		f.err = interruption{errLost}
	case err == nil:
		c.places = append(c.places, t.to)
	case errors.Is(err, errNoCopy):
		f.err = interruption{err}
		g.repair(now, t.submission)
	default:
		f.err = fmt.Errorf("sending %q: %w", t.Spec.Files[t.file].Name, err)
		if producer := t.Spec.Files[t.file].Producer; t.Spec.Files[t.file].IsFinal() && t.to == nil {
			g.revoke(now, t.submission, producer, f.err)
		}
	}
	if errors.Is(f.err, errInterrupted) {
		return // the workflow must not end for want of a final output
	}
	for _, x := range f.arrivals {
		g.sched.Arrived(now, x)
	}
}
