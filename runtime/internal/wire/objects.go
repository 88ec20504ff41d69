package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/verge-runtime/verge/runtime/internal/depot"
)

// partTimeout gives up on a part that a server's death has left hanging. Parts are sized
// to take about a second.
const partTimeout = 30 * time.Second

// PutPart stores a part's data.
func PutPart(ctx context.Context, store jetstream.ObjectStore, name string, p *depot.Part) error {
	ctx, cancel := context.WithTimeout(ctx, partTimeout)
	defer cancel()
	_, err := store.Put(ctx, jetstream.ObjectMeta{Name: name}, bytes.NewReader(p.Data))
	return err
}

// GetPart fills in a part's data. Its checksum, which was signed, is checked where it is written.
func GetPart(ctx context.Context, store jetstream.ObjectStore, name string, p *depot.Part) error {
	ctx, cancel := context.WithTimeout(ctx, partTimeout)
	defer cancel()
	if p.Bytes < 0 || p.Bytes > depot.MaxPartBytes {
		return errors.New("a part is too large")
	}
	object, err := store.Get(ctx, name)
	// In a cluster, any replica may answer, and one may be a moment behind.
	for wait := time.Millisecond; errors.Is(err, jetstream.ErrObjectNotFound) && wait < time.Second; wait *= 2 {
		time.Sleep(wait)
		object, err = store.Get(ctx, name)
	}
	if err != nil {
		return err
	}
	// A read that has begun does not notice that ctx has been cancelled, only its deadline.
	data, read := make([]byte, p.Bytes), make(chan error, 1)
	go func() {
		defer object.Close()
		_, err := io.ReadFull(object, data)
		read <- err
	}()
	select {
	case err = <-read:
		p.Data = data
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
