package faultsim

import (
	"io/fs"

	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/runtime/internal/depot"
	"github.com/verge-runtime/verge/runtime/internal/dispatch"
	"github.com/verge-runtime/verge/runtime/internal/transfer"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// partOf cuts a part from a file. The network remembers whose bytes it holds.
func (n *network) partOf(c content, offset, bytes int64) *depot.Part {
	part := &depot.Part{Whole: depot.Whole{Total: c.bytes}, Offset: offset, Bytes: max(min(bytes, c.bytes-offset), 0)}
	n.parts[part] = c
	return part
}

// partial is a file whose parts are arriving.
type partial struct {
	content
	got map[int64]int64 // sizes, by offset
}

// add reports whether the file is now whole.
func (p *partial) add(w *world, part *depot.Part, of content) bool {
	if p.got == nil {
		p.content, p.got = of, map[int64]int64{}
	}
	if p.content != of {
		w.fail(sameBytes, "one file is being put together from parts of two")
	}
	p.got[part.Offset] = part.Bytes
	for at := int64(0); at < p.bytes; at += p.got[at] {
		if p.got[at] == 0 {
			return false
		}
	}
	return true
}

// ends stands for the hub and the gateway's disk in one copy.
type ends struct {
	g        *gateway
	workflow *dispatch.Workflow
	file     int
	name     wire.File
	from, to string // agents, or "" for the gateway
	incoming partial
}

func (g *gateway) Ends(w *dispatch.Workflow, c control.Copy, fromID, toID string) transfer.Ends {
	g.world.say("gateway", "copies %s/%s from place %d to %d", w.ID, w.Spec.Files[c.File].Name, c.From, c.To)
	name, _ := w.OnAgents(c.File, c.Version) // a simulated hash cannot fail
	return &ends{g: g, workflow: w, file: c.File, name: name, from: fromID, to: toID}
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

func (e *ends) Has(done func(transfer.Outcome)) (cancel func()) {
	return e.begin(done, func(s *step) {
		s.call(e.to, wire.Request{Check: &e.name}, func(r *wire.Response) { done(transfer.Outcome{Complete: r.Err() == nil}) })
	})
}

func (e *ends) Move(offset, bytes int64, done func(transfer.Outcome)) (cancel func()) {
	return e.begin(done, func(s *step) {
		if e.from != "" {
			s.call(e.from, wire.Request{Send: &wire.Send{File: e.name, Offset: offset, Bytes: bytes}}, func(r *wire.Response) { s.write(r.Part, r.Err()) })
			return
		}
		found, has := e.g.world.disk.rowOf(e.workflow.ID).files[e.file]
		if !has {
			s.write(nil, fs.ErrNotExist)
			return
		}
		s.write(e.g.world.network.partOf(found, offset, bytes), nil)
	})
}

func (s *step) write(part *depot.Part, readErr error) {
	w := s.g.world
	switch {
	case readErr != nil:
		s.done(transfer.Outcome{Err: readErr})
	case s.to != "":
		receive := &wire.Receive{File: s.name, Part: *part}
		w.network.parts[&receive.Part] = w.network.parts[part]
		s.call(s.to, wire.Request{Receive: receive}, func(r *wire.Response) {
			s.done(transfer.Outcome{Complete: r.Complete, TotalBytes: part.Total, Err: r.Err()})
		})
	case w.disk.full:
		s.done(transfer.Outcome{Err: wire.Refusal(errDiskFull.Error())})
	default:
		s.done(transfer.Outcome{Complete: s.incoming.add(w, part, w.network.parts[part]), TotalBytes: part.Total})
	}
}

func (e *ends) Keep(done func(transfer.Outcome)) (cancel func()) {
	return e.begin(done, func(*step) {
		e.g.world.disk.rowOf(e.workflow.ID).files[e.file] = e.incoming.content
		e.g.later(0.01, func() { done(transfer.Outcome{Complete: true}) })
	})
}

func (e *ends) Close() {}
