package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/tree"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

func failure(err error, transient bool) *wire.Response {
	return &wire.Response{Error: err.Error(), Transient: transient}
}

func (a *agent) check(ctx context.Context, request *wire.Request) *wire.Response {
	a.files.expect(request.Workflow, *request.Check)
	wanted, err := a.files.blobs.Missing(request.Check.Ref, wire.MostWanted)
	if err != nil {
		return failure(err, false)
	}
	if len(wanted) > 0 {
		a.makeRoom(ctx, tree.SizeOf(wanted))
	}
	space, err := datadir.SpaceOf(a.files.root)
	if err == nil && tree.SizeOf(wanted) > space.FreeBytes+a.files.blobs.ArrivingBytes(wanted) {
		return failure(fmt.Errorf("the disk of node %s has %d bytes free, and it needs %d", a.Name, space.FreeBytes, tree.SizeOf(wanted)), false)
	}
	return &wire.Response{Wanted: wanted}
}

func (a *agent) send(ctx context.Context, request *wire.Request) *wire.Response {
	data, err := a.files.blobs.ReadPart(request.Send.Pieces)
	switch {
	case errors.Is(err, blob.ErrMissing):
		return &wire.Response{Missing: []int{0}}
	case err != nil:
		return failure(err, false)
	case wire.IsInline(request.Send.Pieces):
		return &wire.Response{Data: data}
	}
	put := func(ctx context.Context, _ *nats.Conn, store jetstream.ObjectStore) error {
		return wire.PutPart(ctx, store, request.Key, data)
	}
	if err := a.moveObject(ctx, put); err != nil {
		return failure(err, true)
	}
	return &wire.Response{}
}

// receive flushes nothing, as a copy that a power cut tears is found out, and fetched again.
func (a *agent) receive(ctx context.Context, request *wire.Request) *wire.Response {
	part := *request.Receive
	get := func(ctx context.Context, conn *nats.Conn, store jetstream.ObjectStore) (err error) {
		part.Data, err = wire.GetPart(ctx, conn, store, wire.Bucket(a.credential.ID), request.Key, part.Pieces)
		return err
	}
	if !wire.IsInline(part.Pieces) {
		if err := a.moveObject(ctx, get); err != nil {
			return failure(err, true)
		}
	}
	a.files.expect(request.Workflow, part.Content)
	complete, err := part.Store(a.files.blobs)
	if err != nil && part.Content.Ref.Bytes() <= wire.InlineBytes { // no Check has made room for it
		a.makeRoom(ctx, wire.InlineBytes)
		complete, err = part.Store(a.files.blobs)
	}
	if err != nil {
		return failure(err, false)
	}
	return &wire.Response{Complete: complete}
}
