package agent

import (
	"context"
	"errors"
	"fmt"
	"syscall"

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
	wanted, err := a.wanted(ctx, request.Check.Ref)
	if err != nil {
		return a.failureToStore(err)
	}
	return &wire.Response{Wanted: wanted}
}

// wanted lists what the node lacks of some content, and makes room for that.
func (a *agent) wanted(ctx context.Context, ref tree.Ref) ([]blob.Piece, error) {
	wanted, err := a.files.blobs.Wanted(ref, wire.MostWanted)
	if err != nil || len(wanted) == 0 {
		return nil, err
	}
	bytes := blob.BytesOf(wanted)
	a.makeRoom(ctx, bytes)
	space, err := datadir.SpaceOf(a.files.root)
	if err == nil && bytes > space.FreeBytes {
		return nil, fmt.Errorf("the disk of node %s has %d bytes free, and it needs %d: %w", a.Name, space.FreeBytes, bytes, syscall.ENOSPC)
	}
	return wanted, nil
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
	if err := a.bulk.upload(ctx, wire.Fragment{Parcel: request.Key}, data); err != nil {
		return failure(err, true)
	}
	return &wire.Response{}
}

// receive flushes nothing, as a copy that a power cut tears is found out, and fetched again.
func (a *agent) receive(ctx context.Context, request *wire.Request) *wire.Response {
	part := *request.Receive
	if !wire.IsInline(part.Pieces) {
		var err error
		part.Data, err = a.bulk.download(ctx, wire.Parcel{ID: request.Key, Bytes: blob.BytesOf(part.Pieces)}, false)
		if err != nil {
			return failure(err, true)
		}
	}
	a.files.expect(request.Workflow, part.Content)
	complete, err := part.Store(a.files.blobs)
	if err != nil && part.Content.Ref.Bytes() <= wire.SmallBytes { // no Check has made room for it
		a.makeRoom(ctx, wire.SmallBytes)
		complete, err = part.Store(a.files.blobs)
	}
	if err != nil {
		return a.failureToStore(err)
	}
	return &wire.Response{Complete: complete}
}
