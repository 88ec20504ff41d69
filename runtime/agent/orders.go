package agent

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/verge-runtime/verge/runtime/internal/wire"
)

func (a *agent) connect() (*nats.Conn, error) {
	var warned atomic.Bool // once for each time that it is cut off
	up := func(c *nats.Conn) {
		warned.Store(false)
		a.Log.Info("connected", "node", a.Name, "address", c.ConnectedAddr())
		select {
		case a.reconnected <- struct{}{}:
		default:
		}
	}
	down := func(c *nats.Conn, err error) {
		if !c.IsClosed() && !warned.Swap(true) {
			a.Log.Warn("cannot reach the gateway; tasks go on, and so does trying", "error", err)
		}
	}
	var refusedAt atomic.Int64
	return a.credential.Connect(nats.RetryOnFailedConnect(true), nats.ConnectHandler(up), nats.ReconnectHandler(up),
		nats.DisconnectErrHandler(down), nats.ReconnectErrHandler(down),
		nats.CustomReconnectDelay(func(attempts int) time.Duration {
			return min(time.Duration(attempts)*100*time.Millisecond, a.Heartbeat)
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if now := time.Now().Unix() / 600; !errors.Is(err, nats.ErrAuthorization) {
				a.Log.Debug("NATS", "error", err)
			} else if refusedAt.Swap(now) != now {
				a.Log.Error("this node is refused; if it has been removed, join again with a new token")
			}
		}))
}

// listen takes orders. It makes its consumer afresh after any break, as NATS may have restarted.
func (a *agent) listen() {
	js, _ := jetstream.New(a.conn) // fails only for a bad option
	for wait := time.Duration(0); a.pause(wait); wait = min(2*wait+50*time.Millisecond, a.Heartbeat) {
		select {
		case <-a.reconnected:
		default:
		}
		broken := make(chan error, 1)
		consuming, err := a.consume(js, broken)
		if err == nil {
			a.listening.Store(true)
			a.announce()
			select {
			case <-a.talking.Done():
			case <-a.reconnected:
			case err = <-broken:
			}
			consuming.Stop()
			wait = 0
		} else if a.listening.Store(false); a.conn.IsConnected() {
			a.announce() // so that the gateway makes the stream
		}
		a.Log.Debug("not taking orders", "error", err)
	}
}

func (a *agent) consume(js jetstream.JetStream, broken chan<- error) (jetstream.ConsumeContext, error) {
	subject := wire.OrderSubject(a.credential.ID)
	ctx, cancel := context.WithTimeout(a.talking, 5*time.Second)
	defer cancel()
	consumer, err := js.CreateOrUpdateConsumer(ctx, wire.OrderStream, jetstream.ConsumerConfig{
		Durable: a.credential.ID, FilterSubject: subject, AckPolicy: jetstream.AckExplicitPolicy, InactiveThreshold: 5 * time.Minute, MemoryStorage: true,
	})
	if err != nil {
		return nil, err
	}
	return consumer.Consume(func(m jetstream.Msg) {
		_ = m.Ack() // one that comes again does no harm
		if order, err := wire.Open[wire.Order](a.credential.Secret, subject, m.Data()); err == nil {
			a.take(order)
		}
	}, jetstream.PullMaxMessages(32), jetstream.PullExpiry(30*time.Second), jetstream.PullHeartbeat(min(max(2*a.Heartbeat, time.Second), 10*time.Second)),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) {
			select {
			case broken <- err:
			default:
			}
		}))
}

// plainName reports whether a name from the gateway can be that of a file.
func plainName(name string) bool {
	return filepath.IsLocal(name) && !strings.Contains(name, "/") && name != "."
}

var errRecalled = errors.New("the gateway stopped it")

// take begins an order, unless it is already in hand.
func (a *agent) take(o *wire.Order) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if stop := a.busy[o.Key]; stop != nil && o.Recall != nil && o.Recall.Stop {
		stop(errRecalled)
	}
	if a.busy[o.Key] != nil || a.leaving.Load() || !plainName(o.Key) || !plainName(o.Workflow) {
		return
	}
	ctx, stop := context.WithCancelCause(a.lifetime)
	a.busy[o.Key] = stop
	a.ordered.Store(true)
	a.orders.Go(func() {
		defer stop(nil)
		answer := a.carryOut(ctx, o)
		_, _ = a.report(a.talking, &wire.Report{Key: o.Key, Answer: answer}) // the gateway asks again after a restart
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.busy, o.Key)
	})
}

func (a *agent) carryOut(ctx context.Context, o *wire.Order) *wire.Answer {
	switch {
	case o.Run != nil || o.Recall != nil:
		return a.attempt(ctx, o)
	case o.Check != nil:
		return &wire.Answer{Missing: a.files.missing(o.Workflow, *o.Check)}
	case o.Send != nil:
		return a.send(ctx, o)
	case o.Receive != nil:
		return a.receive(ctx, o)
	}
	return &wire.Answer{Error: "the agent does not know this kind of order; upgrade it"}
}

// report tries until the gateway has acknowledged it, or ctx ends.
func (a *agent) report(ctx context.Context, r *wire.Report) (*wire.Receipt, error) {
	for within := a.Heartbeat + time.Second; ; within = min(within+time.Second, 10*a.Heartbeat) {
		receipt, err := ask[wire.Report, wire.Receipt](ctx, a.conn, a.credential, wire.ReportSubject(a.credential.ID), r, within)
		if err == nil && receipt.Key == r.Key {
			return receipt, nil
		}
		if errors.Is(err, nats.ErrMaxPayload) && r.Answer != nil {
			r.Answer = &wire.Answer{Error: "its result is larger than NATS's max_payload"}
		}
		if !pause(ctx, a.Heartbeat/4) {
			return nil, context.Cause(ctx)
		}
	}
}
