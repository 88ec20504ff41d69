package wire

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/verge-runtime/verge/core/backoff"
	"github.com/verge-runtime/verge/runtime/internal/blob"
)

// partTimeout gives up on a part that a server's death has left hanging. Parts are sized
// to take about a second.
const partTimeout = 30 * time.Second

// PutPart stores a part's data.
func PutPart(ctx context.Context, store jetstream.ObjectStore, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, partTimeout)
	defer cancel()
	_, err := store.Put(ctx, jetstream.ObjectMeta{Name: name}, bytes.NewReader(data))
	return err
}

// A replica that is behind gets about a second in all to catch up.
const replicaRetries = 10

var replicaBackoff = backoff.Policy{FirstS: 0.001, LongestS: 1}

// GetPart returns a part's data. The hashes of its blobs, which were signed, are checked where it is written.
//
// In a cluster any replica may answer, and one may be a moment behind. The store's own Get would then
// find no object, or end it early, so this reads as many chunks as the object is known to have.
func GetPart(ctx context.Context, conn *nats.Conn, store jetstream.ObjectStore, bucket, name string, pieces []blob.Piece) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, partTimeout)
	defer cancel()
	size, err := blob.PartBytes(pieces)
	if err != nil {
		return nil, err
	}
	info, err := store.GetInfo(ctx, name)
	for failures := 1; errors.Is(err, jetstream.ErrObjectNotFound) && failures <= replicaRetries; failures++ {
		time.Sleep(replicaBackoff.After(failures))
		info, err = store.GetInfo(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	js, _ := conn.JetStream() // fails only for a bad option
	chunks, err := js.SubscribeSync("$O."+bucket+".C."+info.NUID, nats.OrderedConsumer(), nats.BindStream("OBJ_"+bucket), nats.Context(ctx))
	if err != nil {
		return nil, err
	}
	data := make([]byte, 0, size)
	for len(data) < cap(data) {
		chunk, err := chunks.NextMsgWithContext(ctx)
		if err != nil {
			return nil, err
		}
		data = append(data, chunk.Data[:min(len(chunk.Data), cap(data)-len(data))]...)
	}
	return data, nil
}

// IsInline reports whether a part travels within a message.
func IsInline(pieces []blob.Piece) bool {
	size, _ := blob.PartBytes(pieces) // whoever reads or writes it reports a bad one
	return size <= InlineBytes
}
