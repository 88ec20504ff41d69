package wire

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/verge-runtime/verge/core/backoff"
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

// A replica that is behind gets about a second in all to catch up.
const replicaRetries = 10

var replicaBackoff = backoff.Policy{FirstS: 0.001, LongestS: 1}

// GetPart fills in a part's data. Its checksum, which was signed, is checked where it is written.
//
// In a cluster any replica may answer, and one may be a moment behind. The store's own Get would then
// find no object, or end it early, so this reads as many chunks as the object is known to have.
func GetPart(ctx context.Context, conn *nats.Conn, store jetstream.ObjectStore, bucket, name string, p *depot.Part) error {
	ctx, cancel := context.WithTimeout(ctx, partTimeout)
	defer cancel()
	if p.Bytes < 0 || p.Bytes > depot.MaxPartBytes {
		return errors.New("a part is too large")
	}
	info, err := store.GetInfo(ctx, name)
	for failures := 1; errors.Is(err, jetstream.ErrObjectNotFound) && failures <= replicaRetries; failures++ {
		time.Sleep(replicaBackoff.After(failures))
		info, err = store.GetInfo(ctx, name)
	}
	if err != nil {
		return err
	}
	js, _ := conn.JetStream() // fails only for a bad option
	chunks, err := js.SubscribeSync("$O."+bucket+".C."+info.NUID, nats.OrderedConsumer(), nats.BindStream("OBJ_"+bucket), nats.Context(ctx))
	if err != nil {
		return err
	}
	for p.Data = make([]byte, 0, p.Bytes); int64(len(p.Data)) < p.Bytes; {
		chunk, err := chunks.NextMsgWithContext(ctx)
		if err != nil {
			return err
		}
		p.Data = append(p.Data, chunk.Data[:min(len(chunk.Data), cap(p.Data)-len(p.Data))]...)
	}
	return nil
}
