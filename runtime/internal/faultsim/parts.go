package faultsim

import (
	"slices"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/dispatch"
	"github.com/verge-runtime/verge/runtime/internal/transfer"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// ends stands for the hub and the gateway's disk in one copy.
type ends struct {
	g        *gateway
	workflow *dispatch.Workflow
	content  wire.Content
	from, to string // agents, or "" for the gateway
}

func (g *gateway) Ends(w *dispatch.Workflow, content wire.Content, fromID, toID string) transfer.Ends {
	g.world.say("gateway", "copies %s/%s from %q to %q", w.ID, w.Spec.Files[slices.Index(w.Files, content.Ref)].Name, fromID, toID)
	return &ends{g: g, workflow: w, content: content, from: fromID, to: toID}
}

// step is one of a copy's, which may take a call or two.
type step struct {
	*ends
	done       func(transfer.Outcome)
	cancelled  bool
	cancelCall func()
}

func (e *ends) begin(done func(transfer.Outcome), work func(*step)) (cancel func()) {
	s := &step{ends: e, done: done, cancelCall: func() {}}
	e.g.later(0.002, func() {
		if !s.cancelled {
			work(s)
		}
	})
	return func() {
		s.cancelled = true
		s.cancelCall()
	}
}

func (s *step) call(agentID string, r wire.Request, responded func(*wire.Response)) {
	r.Key, r.Workflow = s.g.NewID(), s.workflow.ID
	cancel, err := s.g.dispatcher.Site.Call(agentID, r, responded)
	if err != nil {
		s.done(transfer.Outcome{Err: err})
		return
	}
	s.cancelCall = cancel
}

func (e *ends) Ask(done func(transfer.Outcome)) (cancel func()) {
	return e.begin(done, func(s *step) {
		if e.to != "" {
			s.call(e.to, wire.Request{Check: &e.content}, func(r *wire.Response) { done(transfer.Outcome{Wanted: r.Wanted, Err: r.Err()}) })
			return
		}
		blobs := e.g.world.disk.blobs
		wanted := blobs.missing(e.content.Ref)
		if wanted == nil {
			blobs.flush()
		}
		done(transfer.Outcome{Wanted: wanted})
	})
}

func (e *ends) Move(pieces []blob.Piece, done func(transfer.Outcome)) (cancel func()) {
	part := &wire.Receive{Content: e.content, Pieces: pieces}
	return e.begin(done, func(s *step) {
		if e.from == "" {
			s.write(part, e.g.world.disk.blobs.read(pieces))
			return
		}
		s.call(e.from, wire.Request{Send: &wire.Send{Pieces: pieces}}, func(r *wire.Response) { s.write(part, r.Err()) })
	})
}

func (s *step) write(part *wire.Receive, readErr error) {
	disk := s.g.world.disk
	switch {
	case readErr != nil:
		s.done(transfer.Outcome{Err: readErr})
	case s.to != "":
		s.call(s.to, wire.Request{Receive: part}, func(r *wire.Response) { s.done(transfer.Outcome{Complete: r.Complete, Err: r.Err()}) })
	case disk.full:
		s.done(transfer.Outcome{Err: wire.AsRefusal(errDiskFull)})
	case disk.blobs.write(part):
		disk.blobs.flush()
		s.done(transfer.Outcome{Complete: true})
	default:
		s.done(transfer.Outcome{})
	}
}
