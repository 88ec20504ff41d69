package agent

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/verge-runtime/verge/runtime/internal/transfer"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// bulkLink is a second connection, open while parcels move, so that heartbeats never queue behind them.
// It is the transfer.Line of its pipes. All but its dialling is guarded by the agent's lock.
type bulkLink struct {
	*agent
	began    time.Time
	up, down *transfer.Pipe
	line     *bulkLine // nil while it is hung up
	idle     *time.Timer
}

// bulkLine is one connection, which its first fragment opens. It does not reconnect, so that the
// fragments on their way fail at once.
type bulkLine struct {
	open   func() (*nats.Conn, error)
	ctx    context.Context
	hangUp context.CancelFunc
}

const bulkIdle = 90 * time.Second

func newBulkLink(a *agent) *bulkLink {
	b := &bulkLink{agent: a, began: time.Now()}
	b.up, b.down = transfer.NewPipe(b, transfer.ToGateway), transfer.NewPipe(b, transfer.FromGateway)
	return b
}

func (b *bulkLink) Now() float64 { return time.Since(b.began).Seconds() }

func (b *bulkLink) HangUp() {
	if b.line != nil {
		b.line.hangUp()
		b.line = nil
	}
}

func (b *bulkLink) use() *bulkLine {
	if b.idle == nil {
		b.idle = time.AfterFunc(bulkIdle, func() {
			b.call(b.HangUp)
			debug.FreeOSMemory()
		})
	}
	b.idle.Reset(bulkIdle)
	if b.line == nil || b.line.ctx.Err() != nil {
		b.line = newBulkLine(b.talking, b.credential)
	}
	return b.line
}

func newBulkLine(ctx context.Context, c *wire.Credential) *bulkLine {
	l := &bulkLine{}
	l.ctx, l.hangUp = context.WithCancel(ctx)
	l.open = sync.OnceValues(func() (*nats.Conn, error) {
		conn, err := c.Connect(nats.NoReconnect(), nats.ClosedHandler(func(*nats.Conn) { l.hangUp() }),
			nats.PingInterval(time.Hour), // the pipes notice silence, and a ping may wait long behind their fragments
			nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		if err == nil {
			context.AfterFunc(l.ctx, conn.Close)
		}
		return conn, err
	})
	return l
}

// exchange sends a fragment, and returns the gateway's clock and the bytes that were wanted.
func (l *bulkLine) exchange(c *wire.Credential, f *wire.Fragment, data []byte) (gatewayS float64, wanted []byte, err error) {
	conn, err := l.open()
	if err != nil {
		return 0, nil, err
	}
	subject := wire.FragmentSubject(c.ID)
	reply, err := conn.RequestWithContext(l.ctx, subject, wire.SealWith(c.Secret, subject, f, data))
	if err != nil {
		return 0, nil, err
	}
	ack, wanted, err := wire.OpenWith[wire.FragmentAck](c.Secret, wire.Inbox(c.ID), reply.Data)
	switch {
	case err != nil:
		return 0, nil, err
	case ack.Refused:
		return 0, nil, wire.ErrNoParcel
	case int64(len(wanted)) != f.Wanted:
		return 0, nil, errors.New("a fragment from the gateway has the wrong size")
	}
	return float64(ack.ClockMS) / 1000, wanted, nil
}

// carry calls done under the agent's lock. The agent does not wait for it to stop, as a dial cannot be cut short.
func (b *bulkLink) carry(f wire.Fragment, data []byte, done func(gatewayS float64, wanted []byte, err error)) {
	line := b.use()
	go func() {
		gatewayS, wanted, err := line.exchange(b.credential, &f, data)
		b.call(func() { done(gatewayS, wanted, err) })
	}()
}

// upload sends a parcel, each fragment under a copy of a header.
func (b *bulkLink) upload(ctx context.Context, header wire.Fragment, data []byte) error {
	carry := func(offset, bytes int64, done func(float64, error)) {
		header.Offset = offset
		b.carry(header, data[offset:offset+bytes], func(gatewayS float64, _ []byte, err error) { done(gatewayS, err) })
	}
	return b.await(ctx, b.up, transfer.Parcel{Bytes: int64(len(data)), IsMessage: header.ReportBytes > 0, Carry: carry})
}

func (b *bulkLink) download(ctx context.Context, p wire.Parcel, isMessage bool) (whole []byte, err error) {
	data := make([]byte, p.Bytes)
	carry := func(offset, bytes int64, done func(float64, error)) {
		b.carry(wire.Fragment{Parcel: p.ID, Offset: offset, Wanted: bytes}, nil, func(gatewayS float64, wanted []byte, err error) {
			if data != nil { // or else it comes late, and the parcel is being read
				copy(data[offset:], wanted)
			}
			done(gatewayS, err)
		})
	}
	if err := b.await(ctx, b.down, transfer.Parcel{Bytes: p.Bytes, IsMessage: isMessage, Carry: carry}); err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	whole, data = data, nil
	return whole, nil
}

// await needs a ctx that ends when the agent stops talking.
func (b *bulkLink) await(ctx context.Context, pipe *transfer.Pipe, p transfer.Parcel) error {
	outcome, cancel := make(chan error, 1), func() {}
	p.Done = func(err error) { outcome <- err }
	b.call(func() { cancel = pipe.Add(p) })
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		b.call(cancel)
		return context.Cause(ctx)
	}
}
