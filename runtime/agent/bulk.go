package agent

import (
	"context"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// bulkLink is a second connection, open while files move, so that heartbeats never queue behind them.
type bulkLink struct {
	mu    sync.Mutex
	conn  *nats.Conn
	store jetstream.ObjectStore
	idle  *time.Timer
}

const bulkIdle = 90 * time.Second

func (a *agent) moveObject(ctx context.Context, move func(context.Context, *nats.Conn, jetstream.ObjectStore) error) error {
	conn, store, err := a.bulk.open(ctx, a.credential)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	broken := conn.StatusChanged(nats.CLOSED)
	defer conn.RemoveStatusListener(broken)
	go func() {
		select {
		case <-broken:
			cancel()
		case <-ctx.Done():
		}
	}()
	return move(ctx, conn, store)
}

func (b *bulkLink) open(ctx context.Context, c *wire.Credential) (_ *nats.Conn, _ jetstream.ObjectStore, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.idle == nil {
		b.idle = time.AfterFunc(bulkIdle, func() {
			b.close()
			debug.FreeOSMemory()
		})
	}
	b.idle.Reset(bulkIdle)
	if b.conn == nil || b.conn.IsClosed() {
		// It does not reconnect, so that the parts on their way fail at once and are sent again.
		if b.conn, err = c.Connect(nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})); err != nil {
			return nil, nil, err
		}
		b.store = nil
	}
	if b.store == nil {
		js, _ := jetstream.New(b.conn) // fails only for a bad option
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		b.store, err = js.ObjectStore(ctx, wire.Bucket(c.ID))
	}
	return b.conn, b.store, err
}

func (b *bulkLink) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.conn.Close() // it may be nil
}
