package gateway

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/runtime/internal/hub"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// node is the gateway's state of one node. The gateway's lock guards it.
//
// An agent that misses a few heartbeats is offline: it gets no new tasks, but keeps those
// that it runs. One that stays so for the lease is lost, with its tasks and its files.
type node struct {
	*cluster.Node // as the scheduler has it
	index         int
	listed        *cluster.Node // in the cluster file
	joined        *store.Node
	peer          *hub.Peer

	heardAt, silentAfterS float64
	present, lost         bool
	session, lastSession  string
	twinsUntil            float64 // while two agents seem to share its credential
	foreignCores          float64
	fault                 string
	power

	available bool
	// ready lasts while it can be given orders, and member until it is lost.
	ready, member period
	inbound       lanes
}

// period is a stretch of time that goroutines can see the end of.
type period struct {
	context.Context
	end context.CancelCauseFunc
}

func (g *Gateway) newPeriod() (p period) {
	p.Context, p.end = context.WithCancelCause(g.lifetime)
	return p
}

var (
	errOffline = errors.New("its node went offline")
	errLost    = errors.New("its node was lost")
)

const (
	missedBeats = 3.5
	// firstSilenceS is how long a node gets to be heard after the gateway has started.
	firstSilenceS = 7
)

func (g *Gateway) newNode(now float64, index int, name string) *node {
	n := &node{
		Node: &cluster.Node{Name: name}, index: index, heardAt: now, silentAfterS: min(firstSilenceS, g.leaseS()),
		available: true, ready: g.newPeriod(), member: g.newPeriod(), inbound: newLanes(),
	}
	n.ready.end(errOffline)
	if index < len(g.cluster.Load().Nodes) {
		n.available = g.nodes[index].available
	}
	return n
}

func (g *Gateway) leaseS() float64 { return g.config.Lease.Seconds() }

func (n *node) isReady() bool { return n.ready.Err() == nil }
func (n *node) drained() bool { return n.joined != nil && n.joined.Drained }

// review brings whether a node takes orders, and new tasks, into line with what is known of it.
func (g *Gateway) review(now float64, n *node) {
	ready := n.Local || n.present && (!n.sleeps() || n.phase == awake)
	if ready && !n.isReady() {
		n.ready = g.newPeriod()
		g.sched.Woke(n.index)
		close(g.readied)
		g.readied = make(chan struct{})
	} else if !ready {
		n.ready.end(errOffline)
	}
	available := !n.drained() && (ready || n.sleeps() && n.phase != awake && now >= n.wakeAfter)
	if available == n.available {
		return
	}
	n.available = available
	if g.sched.SetAvailable(now, n.index, available); !available {
		for _, s := range g.submissions {
			s.eachAttemptOn(n, func(a *attempt) {
				if !a.started {
					g.giveUp(now, a, errOffline)
				}
			})
		}
	}
}

func (s *submission) eachAttemptOn(n *node, do func(*attempt)) {
	for _, a := range s.attempts {
		if a.node == n && !a.fenced {
			do(a)
		}
	}
}

// heard takes in a heartbeat. It writes to the disk only if the machine has changed.
func (g *Gateway) heard(p *hub.Peer, presence *wire.Presence) {
	g.event(func(now float64) {
		n := g.byID[p.ID]
		if n == nil {
			return
		}
		n.heardAt, n.silentAfterS = now, min(missedBeats*presence.EveryS, g.leaseS())
		if presence.Session != n.session {
			if presence.Session == n.lastSession {
				n.twinsUntil = now + 2*n.silentAfterS
			}
			n.session, n.lastSession = presence.Session, n.session
		}
		unfit := g.vetPresence(now, n, presence)
		if present := unfit == nil && presence.Listening && !presence.Leaving; present != n.present {
			g.setPresent(now, n, present)
		}
		if unfit != nil {
			g.blame(n, unfit)
		}
		if n.foreignCores = 0; n.present && presence.ForeignCores > 0 {
			n.foreignCores = min(presence.ForeignCores, float64(n.Cores))
		}
		g.sched.SetForeignLoad(n.index, n.foreignCores)
	})
}

func (g *Gateway) vetPresence(now float64, n *node, presence *wire.Presence) error {
	switch {
	case presence.Version != wire.Version:
		return fmt.Errorf("its agent speaks version %d and the gateway %d; upgrade the older", presence.Version, wire.Version)
	case now < n.twinsUntil:
		return errors.New("two agents are using its credential; give each a data folder that has not joined yet")
	case reflect.DeepEqual(presence.Machine, n.joined.Machine):
		return nil
	}
	if err := vetMachine(n.Name, &presence.Machine); err != nil {
		return err
	}
	n.joined.Machine = presence.Machine
	g.saveNode(n, nil)
	g.reconfigure(now)
	return nil
}

func (g *Gateway) saveNode(n *node, after func(error)) {
	record := *n.joined
	g.store.Record(func(tx *store.Tx) error { return tx.SaveNode(&record) }, after)
}

// blame reports a fault once, and shows it until the node is next in order.
func (g *Gateway) blame(n *node, fault error) {
	if n.fault != fault.Error() {
		n.fault = fault.Error()
		g.log().Error("node fault", "node", n.Name, "error", fault)
	}
}

func (g *Gateway) setPresent(now float64, n *node, present bool) {
	if n.present = present; present {
		n.lost, n.fault = false, ""
		g.log().Info("node online", "node", n.Name)
		g.cameUp(now, n)
	} else if n.foreignCores = 0; !n.sleeps() || n.phase == awake {
		g.log().Warn("node offline", "node", n.Name)
	}
	g.sched.SetForeignLoad(n.index, 0)
	n.absentSince = now
	g.review(now, n)
}

// watch notices silence. Leases run on the monotonic clock.
func (g *Gateway) watch() {
	tick := time.NewTicker(min(g.config.Lease/20, 500*time.Millisecond))
	defer tick.Stop()
	for last := g.now(); ; {
		select {
		case <-g.lifetime.Done():
			return
		case <-tick.C:
		}
		g.event(func(now float64) {
			// If the gateway itself has been held up, the heartbeats have yet to be read.
			const stalledS = 1.5
			stalled := now-last > stalledS
			last = now
			g.countSpending(now, false)
			for _, n := range g.byID {
				if stalled {
					n.heardAt, n.absentSince = now, now
				}
				g.checkSilence(now, n)
			}
		})
	}
}

func (g *Gateway) checkSilence(now float64, n *node) {
	if n.present && now-n.heardAt > n.silentAfterS {
		g.setPresent(now, n, false)
		n.absentSince = n.heardAt
	}
	if n.present || n.lost || n.sleeps() && n.phase != awake {
		return
	}
	silentS := now - n.absentSince
	if silentS > g.leaseS() {
		g.log().Warn("node lost; what it held is placed again", "node", n.Name)
		g.lose(now, n)
		return
	}
	// A workflow that says how long it waits for a node holds to that, even with work there.
	for _, s := range g.submissions {
		if s.Spec.ExpiresS > 0 && silentS > max(s.Spec.ExpiresS, firstSilenceS) {
			g.doWithout(now, s, n)
		}
	}
}

// lose gives up on a node's attempts and files. It may come back, with nothing.
func (g *Gateway) lose(now float64, n *node) {
	n.lost = true
	n.member.end(errLost)
	n.member = g.newPeriod()
	g.sched.Woke(n.index)
	for _, s := range g.submissions {
		g.doWithout(now, s, n)
	}
}

func (g *Gateway) doWithout(now float64, s *submission, n *node) {
	s.eachAttemptOn(n, func(a *attempt) { g.giveUp(now, a, errLost) })
	if s.dropCopies(n) {
		g.repair(now, s)
	}
}

// awaitReady returns a context that lasts while all the nodes can take orders. A nil node is the gateway.
func (g *Gateway) awaitReady(ctx context.Context, nodes ...*node) (context.Context, func(), error) {
	for {
		g.mu.Lock()
		readied, all := g.readied, true
		var periods []context.Context
		for _, n := range nodes {
			if n != nil {
				periods, all = append(periods, n.ready), all && n.isReady()
			}
		}
		g.mu.Unlock()
		if all {
			ctx, release := within(ctx, periods...)
			return ctx, release, nil
		}
		select {
		case <-readied:
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		}
	}
}

// within returns a context that also ends with any of the others, for the same cause.
func within(ctx context.Context, others ...context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stops := make([]func() bool, len(others))
	for i, other := range others {
		stops[i] = context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	}
	return ctx, func() {
		for _, stop := range stops {
			stop()
		}
		cancel(nil)
	}
}
