package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/verge-runtime/verge/runtime/internal/depot"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// A file crosses in parts. The sender puts each in its own bucket, the gateway moves it to
// the receiver's, and it is deleted as soon as it has been read. Buckets live in memory.

type bucket struct {
	mu     sync.Mutex
	store  jetstream.ObjectStore
	users  int
	soiled bool // a part has failed, and may have left chunks behind
}

// withBucket makes the node's bucket when it is first needed, and empties it after a failure.
func (p *Peer) withBucket(ctx context.Context, use func(*link, jetstream.ObjectStore) error) (err error) {
	l, b := p.hub.link.Load(), &p.bucket
	if l == nil {
		return errors.New("NATS is not connected")
	}
	b.mu.Lock()
	if b.store == nil || b.soiled && b.users == 0 {
		b.store, err = makeBucket(ctx, l, wire.Bucket(p.ID))
		b.soiled = false
	}
	store := b.store
	b.users++
	b.mu.Unlock()
	if err == nil {
		err = use(l, store)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.users, b.soiled = b.users-1, b.soiled || err != nil
	return err
}

func makeBucket(ctx context.Context, l *link, name string) (jetstream.ObjectStore, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	store, err := l.js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{
		Bucket: name, Storage: jetstream.MemoryStorage, Replicas: l.replicas(), TTL: 5 * time.Minute, MaxBytes: 16 * depot.MaxPartBytes,
	})
	if err != nil {
		return nil, err
	}
	stream, err := l.js.Stream(ctx, "OBJ_"+name)
	if err == nil {
		err = stream.Purge(ctx)
	}
	if err != nil {
		return nil, err
	}
	return store, nil
}

func (p *Peer) ask(ctx context.Context, request wire.Request) (*wire.Response, error) {
	response, err := p.hub.site.Call(ctx, p.ID, request)
	if err != nil {
		return nil, err
	}
	return response, response.Err()
}

// Has reports whether the node has a file.
func (p *Peer) Has(ctx context.Context, workflow string, f wire.File) (bool, error) {
	_, err := p.ask(ctx, wire.Request{Key: NewKey(), Workflow: workflow, Check: &f})
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Read fetches a part of a file. It fails with fs.ErrNotExist if the node lacks that.
func (p *Peer) Read(ctx context.Context, workflow string, send wire.Send) (part *depot.Part, err error) {
	request := wire.Request{Key: NewKey(), Workflow: workflow, Send: &send}
	read := func(l *link, store jetstream.ObjectStore) error {
		a, err := p.ask(ctx, request)
		if err != nil {
			return err
		}
		if part = a.Part; part == nil || part.Offset != send.Offset || part.Bytes < 0 || part.Bytes != min(send.Bytes, part.Total-part.Offset) {
			return wire.Refusal("it sent another part than it was asked for")
		}
		if store == nil || part.Bytes <= wire.InlineBytes {
			return nil
		}
		defer discard(store, request.Key)
		return wire.GetPart(ctx, l.Conn, store, wire.Bucket(p.ID), request.Key, part)
	}
	if send.Bytes <= wire.InlineBytes {
		err = read(nil, nil)
	} else {
		err = p.withBucket(ctx, read)
	}
	return part, err
}

// Write gives the node a part of a file, and reports whether it now has the whole.
func (p *Peer) Write(ctx context.Context, workflow string, f wire.File, part depot.Part) (complete bool, err error) {
	request := wire.Request{Key: NewKey(), Workflow: workflow, Receive: &wire.Receive{File: f, Part: part}}
	deliver := func() error {
		a, err := p.ask(ctx, request)
		complete = err == nil && a.Complete
		return err
	}
	if part.Bytes <= wire.InlineBytes {
		err = deliver()
		return complete, err
	}
	request.Receive.Part.Data, request.Receive.Object = nil, request.Key
	err = p.withBucket(ctx, func(_ *link, store jetstream.ObjectStore) error {
		if err := wire.PutPart(ctx, store, request.Key, &part); err != nil {
			return fmt.Errorf("storing a part: %w", err)
		}
		part.Data = nil
		defer discard(store, request.Key)
		return deliver()
	})
	return complete, err
}

func discard(store jetstream.ObjectStore, name string) {
	_ = store.Delete(context.Background(), name) // it has a timeout of its own, and the object expires anyway
}
