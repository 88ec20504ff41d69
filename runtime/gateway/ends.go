package gateway

import (
	"context"
	"fmt"
	"syscall"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/dispatch"
	"github.com/verge-runtime/verge/runtime/internal/hub"
	"github.com/verge-runtime/verge/runtime/internal/transfer"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// ends moves the bytes of one copy. A nil peer is the gateway.
type ends struct {
	host     host
	workflow string
	content  wire.Content
	from, to *hub.Peer
}

func (h host) Ends(w *dispatch.Workflow, content wire.Content, fromID, toID string) transfer.Ends {
	if toID == "" {
		h.queue.get(w.ID).hold.Add(content.Ref)
	}
	return &ends{host: h, workflow: w.ID, content: content, from: h.Nodes.hub.Peer(fromID), to: h.Nodes.hub.Peer(toID)}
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

func (e *ends) Ask(done func(transfer.Outcome)) (cancel func()) {
	return e.begin(func(ctx context.Context) (o transfer.Outcome) {
		if e.to != nil {
			o.Wanted, o.Err = e.to.Wanted(ctx, e.workflow, e.content)
			return o
		}
		o.Wanted, o.Err = e.wantedHere()
		o.Err = e.refusal(o.Err)
		return o
	}, done)
}

func (e *ends) wantedHere() ([]blob.Piece, error) {
	wanted, err := e.host.blobs.Wanted(e.content.Ref, wire.MostWanted)
	if err != nil {
		return nil, err
	}
	if len(wanted) == 0 {
		return nil, e.host.blobs.Flush()
	}
	bytes := blob.BytesOf(wanted)
	if bytes > wire.SmallBytes && e.host.retention.MakeRoom(bytes) != nil {
		return nil, errNoRoom
	}
	return wanted, nil
}

func (e *ends) Move(pieces []blob.Piece, done func(transfer.Outcome)) (cancel func()) {
	return e.begin(func(ctx context.Context) (o transfer.Outcome) {
		part := wire.Receive{Content: e.content, Pieces: pieces}
		part.Data, o.Err = e.read(ctx, pieces)
		if o.Err == nil {
			o.Complete, o.Err = e.write(ctx, part)
		}
		return o
	}, done)
}

func (e *ends) read(ctx context.Context, pieces []blob.Piece) ([]byte, error) {
	if e.from == nil {
		return e.host.blobs.ReadPart(pieces)
	}
	return e.from.Read(ctx, e.workflow, pieces)
}

func (e *ends) write(ctx context.Context, part wire.Receive) (complete bool, err error) {
	if e.to != nil {
		return e.to.Write(ctx, e.workflow, part)
	}
	complete, err = part.Store(e.host.blobs)
	if complete {
		err = e.host.blobs.Flush()
	}
	return complete, e.refusal(err)
}

var errNoRoom = fmt.Errorf("the gateway's disk has no room for it: %w", syscall.ENOSPC)

// refusal makes an error of the gateway's own end final, and says whether its disk was the cause.
func (e *ends) refusal(err error) error {
	if err == nil {
		return nil
	}
	return wire.DiskRefusal{Refusal: wire.Refusal(err.Error()), Trouble: e.host.health.FailedToStore(err)}
}
