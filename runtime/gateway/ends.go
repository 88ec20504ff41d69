package gateway

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/depot"
	"github.com/verge-runtime/verge/runtime/internal/dispatch"
	"github.com/verge-runtime/verge/runtime/internal/hub"
	"github.com/verge-runtime/verge/runtime/internal/transfer"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// ends moves the bytes of one copy. A nil peer is the gateway.
type ends struct {
	host     host
	workflow *submission
	copy     control.Copy
	from, to *hub.Peer
	incoming *depot.Incoming // if it comes to the gateway
	writing  sync.Mutex      // to incoming
}

func (h host) Ends(w *dispatch.Workflow, c control.Copy, fromID, toID string) transfer.Ends {
	e := &ends{host: h, workflow: h.queue.get(w.ID), copy: c, from: h.Nodes.hub.Peer(fromID), to: h.Nodes.hub.Peer(toID)}
	if c.To == control.Gateway {
		e.incoming = &depot.Incoming{Partial: filepath.Join(e.workflow.files.Arriving(), hub.NewKey())}
	}
	return e
}

func (e *ends) begin(work func(context.Context) transfer.Outcome, done func(transfer.Outcome)) (cancel func()) {
	ctx, cancel := context.WithCancel(e.host.lifetime)
	var outcome transfer.Outcome
	e.host.then(func() error {
		defer cancel()
		outcome = work(ctx)
		return nil
	}, func(error) { done(outcome) })
	return cancel
}

func (e *ends) Has(done func(transfer.Outcome)) (cancel func()) {
	return e.begin(func(ctx context.Context) (o transfer.Outcome) {
		name, err := e.workflow.OnAgents(e.copy.File, e.copy.Version)
		if err == nil {
			o.Complete, err = e.to.Has(ctx, e.workflow.ID, name)
		}
		o.Err = err
		return o
	}, done)
}

func (e *ends) Move(offset, bytes int64, done func(transfer.Outcome)) (cancel func()) {
	return e.begin(func(ctx context.Context) (o transfer.Outcome) {
		name, err := e.workflow.OnAgents(e.copy.File, e.copy.Version)
		if err != nil {
			return transfer.Outcome{Err: err}
		}
		part, err := e.read(ctx, wire.Send{File: name, Offset: offset, Bytes: bytes})
		if err != nil {
			return transfer.Outcome{Err: err}
		}
		o.TotalBytes = part.Total
		o.Complete, o.Err = e.write(ctx, name, part)
		return o
	}, done)
}

func (e *ends) read(ctx context.Context, send wire.Send) (*depot.Part, error) {
	if e.from == nil {
		return depot.Read(e.workflow.files.Stored(e.copy.File), send.Offset, send.Bytes)
	}
	return e.from.Read(ctx, e.workflow.ID, send)
}

func (e *ends) write(ctx context.Context, name wire.File, part *depot.Part) (complete bool, err error) {
	if e.to != nil {
		return e.to.Write(ctx, e.workflow.ID, name, *part)
	}
	spare, err := e.host.folder.spareBytes()
	if err == nil && part.Total-part.Offset > max(spare, wire.InlineBytes) {
		return false, wire.Refusal("the gateway's disk has no room for it")
	}
	e.writing.Lock()
	defer e.writing.Unlock()
	if ctx.Err() != nil { // the file may have been sealed or discarded since
		return false, ctx.Err()
	}
	complete, err = e.incoming.Write(part)
	if err != nil && !errors.Is(err, depot.ErrDamaged) {
		return false, wire.Refusal(err.Error())
	}
	return complete, err
}

func (e *ends) Keep(done func(transfer.Outcome)) (cancel func()) {
	return e.begin(func(ctx context.Context) transfer.Outcome {
		if err := e.keep(ctx); err != nil {
			return transfer.Outcome{Err: wire.Refusal(err.Error())}
		}
		return transfer.Outcome{Complete: true}
	}, done)
}

// keep puts the file in its place, unless its producer is to run again.
func (e *ends) keep(ctx context.Context) error {
	e.writing.Lock()
	defer e.writing.Unlock()
	ready, err := e.incoming.Seal()
	if err != nil {
		return err
	}
	s := e.workflow
	s.placing.Lock()
	defer s.placing.Unlock()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	durable.RemoveAll(s.files.Stored(e.copy.File))
	return errors.Join(depot.Keep(ready, s.files.Stored(e.copy.File)), s.files.SyncName())
}

func (e *ends) Close() {
	if e.incoming == nil {
		return
	}
	e.host.spawn(func() {
		e.writing.Lock()
		defer e.writing.Unlock()
		e.incoming.Discard()
	})
}
