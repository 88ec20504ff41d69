package hub

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// Peer is the gateway's link to one agent.
type Peer struct {
	ID     string
	hub    *Hub
	secret wire.Secret
	heard  atomic.Bool
	// reports bounds those being handled at once. The agent repeats any that are dropped.
	reports chan struct{}
	bucket  bucket

	mu    sync.Mutex
	calls map[string]*Call
}

// AddPeer lets a node connect.
func (h *Hub) AddPeer(id string, secret wire.Secret) *Peer {
	p := &Peer{ID: id, hub: h, secret: secret, reports: make(chan struct{}, 256), calls: map[string]*Call{}}
	h.peers.Store(id, p)
	return p
}

func (h *Hub) peer(id string) *Peer {
	value, _ := h.peers.Load(id)
	p, _ := value.(*Peer)
	return p
}

// Revoke cuts a node off for good, and removes what NATS holds for it.
func (p *Peer) Revoke() {
	p.hub.peers.Delete(p.ID)
	if l := p.hub.link.Load(); l != nil {
		p.hub.kick(p.ID)
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		// Either may not exist, and what stays is sent nothing more.
		_, _ = l.js.DeleteConsumer(ctx, wire.OrderStream, p.ID), l.js.DeleteObjectStore(ctx, wire.Bucket(p.ID))
	}
}

// Call is an order that awaits its answer.
type Call struct {
	// Started says whether an attempt may begin, and Log takes a piece of its log and
	// returns the size so far. An error leaves the agent to ask again.
	Started func(runner.Handle) (bool, error)
	Log     func(*wire.Log) (int64, error)

	peer   *Peer
	order  wire.Order
	sentAt time.Time
	answer chan *wire.Answer
}

// NewKey returns a key for an order.
func NewKey() string { return rand.Text()[:16] }

// Begin sends an order, and goes on sending it whenever the agent's heartbeat shows that
// it does not have it in hand. That one rule covers lost orders and either side's restart.
func (p *Peer) Begin(c *Call, order wire.Order) error {
	c.peer, c.order, c.sentAt, c.answer = p, order, time.Now(), make(chan *wire.Answer, 1)
	p.mu.Lock()
	p.calls[order.Key] = c
	p.mu.Unlock()
	return p.send(&order)
}

// Recall turns the call into one that only waits for what the agent has begun, or stops that.
func (c *Call) Recall(stop bool) {
	c.peer.mu.Lock()
	stop = stop || c.stopping()
	order := wire.Order{Key: c.order.Key, Workflow: c.order.Workflow, Recall: &wire.Recall{Stop: stop}}
	c.order = order
	c.peer.mu.Unlock()
	if stop {
		_ = c.peer.send(&order) // it is small
	}
}

func (c *Call) stopping() bool { return c.order.Recall != nil && c.order.Recall.Stop }

// Answer yields the answer, once.
func (c *Call) Answer() <-chan *wire.Answer { return c.answer }

// End forgets the call. Whatever the agent still does for it is stopped at its next heartbeat.
func (c *Call) End() {
	c.peer.mu.Lock()
	defer c.peer.mu.Unlock()
	delete(c.peer.calls, c.order.Key)
}

// Do is a whole call.
func (p *Peer) Do(ctx context.Context, order wire.Order) (*wire.Answer, error) {
	c := &Call{}
	defer c.End()
	if err := p.Begin(c, order); err != nil {
		return nil, err
	}
	select {
	case a := <-c.answer:
		return a, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// send fails only for an order that could never be sent.
func (p *Peer) send(order *wire.Order) error {
	l, subject := p.hub.link.Load(), wire.OrderSubject(p.ID)
	if l == nil {
		return nil
	}
	data := wire.Seal(p.secret, subject, order)
	if limit := l.MaxPayload(); limit > 0 && int64(len(data)) > limit {
		return fmt.Errorf("its order takes %d bytes, and NATS has a max_payload of %d", len(data), limit)
	}
	_ = l.Publish(subject, data)
	return nil
}

func (h *Hub) presence(id string, data []byte) {
	p := h.peer(id)
	if p == nil {
		return
	}
	presence, err := wire.Open[wire.Presence](p.secret, wire.PresenceSubject(id), data)
	if err != nil {
		return
	}
	p.heard.Store(true)
	if h.site.Heard(p, presence); !presence.Listening {
		h.mend()
		return
	}
	for _, order := range p.owed(presence) {
		_ = p.send(&order) // Begin has reported one that is too large
	}
}

func (p *Peer) owed(presence *wire.Presence) (orders []wire.Order) {
	slices.Sort(presence.Busy)
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, c := range p.calls {
		if _, busy := slices.BinarySearch(presence.Busy, key); (!busy || c.stopping()) && time.Since(c.sentAt) > wire.Duration(presence.EveryS) {
			orders, c.sentAt = append(orders, c.order), time.Now()
		}
	}
	for _, key := range presence.Busy {
		if p.calls[key] == nil {
			orders = append(orders, wire.Order{Key: key, Recall: &wire.Recall{Stop: true}})
		}
	}
	return orders
}

func (h *Hub) report(m *nats.Msg) {
	p := h.peer(lastToken(m))
	if p == nil {
		return
	}
	select {
	case p.reports <- struct{}{}:
	default:
		return
	}
	go func() {
		defer func() { <-p.reports }()
		if r, err := wire.Open[wire.Report](p.secret, m.Subject, m.Data); err == nil {
			if receipt, err := p.handle(r); err == nil {
				respond(m, p.secret, receipt)
			}
		}
	}()
}

// handle looks only among this node's calls, so no node can speak for another, or for an
// attempt that has been given up.
func (p *Peer) handle(r *wire.Report) (receipt *wire.Receipt, err error) {
	p.mu.Lock()
	c := p.calls[r.Key]
	p.mu.Unlock()
	switch receipt = (&wire.Receipt{Key: r.Key}); {
	case r.Holding != nil:
		receipt.Ended = p.hub.site.Ended(r.Holding)
	case c != nil && r.Answer != nil:
		select {
		case c.answer <- r.Answer:
		default:
		}
	case c != nil && r.Log != nil && c.Log != nil:
		receipt.LogBytes, err = c.Log(r.Log)
	case c != nil && r.Started != nil && c.Started != nil:
		var may bool
		if may, err = c.Started(*r.Started); may && err == nil {
			c.Recall(false)
		}
		receipt.Refused = !may
	default:
		receipt.Refused = true
	}
	return receipt, err
}
