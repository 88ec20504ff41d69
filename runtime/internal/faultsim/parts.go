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
	tally    tally
}

func (g *gateway) Ends(w *dispatch.Workflow, content wire.Content, fromID, toID string) transfer.Ends {
	g.world.say("gateway", "copies %s/%s from %q to %q", w.ID, w.Spec.Files[slices.Index(w.Files, content.Ref)].Name, fromID, toID)
	e := &ends{g: g, workflow: w, content: content, from: fromID, to: toID}
	if store := e.destination(); store != nil {
		e.tally = tally{store: store, losses: store.losses, lackedBytes: store.lackedBytes(content.Ref)}
	}
	return e
}

// tally compares what a copy sends with what its destination lacked when it began.
type tally struct {
	store                  *blobStore
	losses                 int
	lackedBytes, sentBytes int64
}

func (e *ends) destination() *blobStore {
	if e.to == "" {
		return e.g.world.disk.blobs
	}
	if m := e.g.world.machineOf(e.to); m != nil {
		return m.blobs
	}
	return nil
}

// delivered counts bytes whose arrival the gateway has heard of. A small file is sent without asking.
func (e *ends) delivered(bytes int64) {
	t := &e.tally
	t.sentBytes += bytes
	if t.store == e.destination() && t.store != nil && t.store.losses == t.losses && t.sentBytes > t.lackedBytes+wire.SmallBytes {
		e.g.world.fail(sentOnce, "%d bytes have been sent to %q, which lacked %d", t.sentBytes, e.to, t.lackedBytes)
	}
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
	s.g.parcels = append(s.g.parcels, r.Key)
	drop := func() { s.g.parcels = slices.DeleteFunc(s.g.parcels, func(key string) bool { return key == r.Key }) }
	cancel, err := s.g.dispatcher.Site.Call(agentID, r, func(response *wire.Response) {
		drop()
		responded(response)
	})
	if err != nil {
		s.done(transfer.Outcome{Err: err})
		return
	}
	s.cancelCall = func() {
		drop()
		cancel()
	}
}

func (e *ends) Ask(done func(transfer.Outcome)) (cancel func()) {
	return e.begin(done, func(s *step) {
		if e.to != "" {
			s.call(e.to, wire.Request{Check: &e.content}, func(r *wire.Response) { done(transfer.Outcome{Wanted: r.Wanted, Err: r.Err()}) })
			return
		}
		blobs := e.g.world.disk.blobs
		wanted := blobs.wanted(e.content.Ref)
		if wanted == nil {
			blobs.flush()
		}
		done(transfer.Outcome{Wanted: wanted})
	})
}

func (e *ends) Move(pieces []blob.Piece, done func(transfer.Outcome)) (cancel func()) {
	part := &wire.Receive{Content: e.content, Pieces: pieces}
	e.checkRelay()
	counted := func(o transfer.Outcome) {
		if o.Err == nil {
			e.delivered(blob.BytesOf(pieces))
		}
		done(o)
	}
	return e.begin(counted, func(s *step) {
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
	case disk.diskErr != nil:
		s.done(transfer.Outcome{Err: wire.DiskRefusal{Refusal: wire.Refusal(disk.diskErr.Error()), Trouble: s.g.monitor.FailedToStore(disk.diskErr)}})
	case disk.blobs.write(part):
		disk.blobs.flush()
		s.done(transfer.Outcome{Complete: true})
	default:
		s.done(transfer.Outcome{})
	}
}
