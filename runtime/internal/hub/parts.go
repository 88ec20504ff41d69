package hub

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/tree"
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
		Bucket: name, Storage: jetstream.MemoryStorage, Replicas: l.replicas(), TTL: 5 * time.Minute, MaxBytes: 16 * blob.MaxPartBytes,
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

// Wanted lists blobs that the node lacks of some content.
func (p *Peer) Wanted(ctx context.Context, workflow string, content wire.Content) ([]tree.Blob, error) {
	response, err := p.ask(ctx, wire.Request{Key: NewKey(), Workflow: workflow, Check: &content})
	if err != nil {
		return nil, err
	}
	return response.Wanted, nil
}

// Read fetches a part. It fails with fs.ErrNotExist if the node lacks that.
func (p *Peer) Read(ctx context.Context, workflow string, pieces []blob.Piece) (data []byte, err error) {
	request := wire.Request{Key: NewKey(), Workflow: workflow, Send: &wire.Send{Pieces: pieces}}
	if wire.IsInline(pieces) {
		response, err := p.ask(ctx, request)
		if err != nil {
			return nil, err
		}
		return response.Data, nil
	}
	err = p.withBucket(ctx, func(l *link, store jetstream.ObjectStore) error {
		if _, err := p.ask(ctx, request); err != nil {
			return err
		}
		defer discard(store, request.Key)
		data, err = wire.GetPart(ctx, l.Conn, store, wire.Bucket(p.ID), request.Key, pieces)
		return err
	})
	return data, err
}

// Write gives the node a part, and reports whether it is known to have the whole content now.
func (p *Peer) Write(ctx context.Context, workflow string, part wire.Receive) (complete bool, err error) {
	request := wire.Request{Key: NewKey(), Workflow: workflow, Receive: &part}
	deliver := func() error {
		response, err := p.ask(ctx, request)
		complete = err == nil && response.Complete
		return err
	}
	if wire.IsInline(part.Pieces) {
		err = deliver()
		return complete, err
	}
	err = p.withBucket(ctx, func(_ *link, store jetstream.ObjectStore) error {
		if err := wire.PutPart(ctx, store, request.Key, part.Data); err != nil {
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
