package gateway

import (
	"fmt"
	"os"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
)

// The scheduler says when a node should be awake, by the simulator's own rules. This file
// makes it so, with the node's commands, and believes only its heartbeat.

type phase uint8

const (
	unknown phase = iota // since the gateway started
	awake
	falling // it has been told to sleep, and can still be heard
	asleep
	waking
)

type power struct {
	phase          phase
	since          float64
	absentSince    float64
	commanding     bool    // one of its commands is running
	commandedAt    float64 // when the last began
	sleepCommanded bool    // and it is the sleep_command
	owesSleep      bool    // it is silent, but may be running
	leftAwake      bool    // it is drained, and someone else has woken it

	sleepFailures, wakeFailures int
	sleepAfter, wakeAfter       float64 // when each may be tried again
}

const commandTimeout = 3 * time.Minute

// sleeps reports whether the gateway manages the node's sleep.
func (n *node) sleeps() bool { return n.joined != nil && n.Sleep != nil }

func (n *node) enter(now float64, p phase) { n.phase, n.since = p, now }

func (g *Gateway) backOffS(failures int) float64 {
	const longestS = 900
	return min(g.leaseS()/4*float64(int(1)<<min(failures, 12)), longestS)
}

// cameUp notes that a node can be heard. If nothing asked for it, it sleeps again after its usual time.
func (g *Gateway) cameUp(now float64, n *node) {
	if n.phase != waking && n.sleeps() {
		n.leftAwake = n.drained() && n.phase != awake
		g.sched.Hold(now-n.Sleep.WakeS, n.index)
		g.sched.Release(now, n.index)
		g.sched.Woke(n.index)
	}
	n.owesSleep, n.wakeFailures, n.wakeAfter = false, 0, 0
	if n.enter(now, awake); n.commanding && n.sleepCommanded {
		n.enter(now, falling)
	}
}

// tend takes the next step, if any, towards the state that a node should be in.
func (g *Gateway) tend(now float64, n *node) {
	status := g.sched.Status(now, n.index)
	wanted := status.Held && now >= n.wakeAfter
	switch {
	case n.commanding || g.draining:
	case n.phase == awake:
		if status.Asleep && now >= n.sleepAfter && (!n.leftAwake || !n.drained()) {
			g.sleep(now, n)
		}
	case n.phase == falling && !n.present:
		g.log().Info("node asleep", "node", n.Name)
		n.sleepFailures = 0
		n.enter(now, asleep)
	case n.phase == falling:
		if now-n.since > g.leaseS() {
			g.failedToSleep(now, n, fmt.Errorf("it is still running %v after its sleep_command", g.config.Lease))
		}
	case n.phase == waking && now-n.since > 2*n.Sleep.WakeS+g.leaseS():
		g.failedToWake(now, n, fmt.Errorf("it was not heard within %.0f s of its wake_command", now-n.since))
	case n.phase == waking:
		if now-n.commandedAt > max(n.Sleep.WakeS, g.leaseS()/4) { // a wake-on-LAN packet can be lost
			g.wake(now, n)
		}
	case wanted:
		n.enter(now, waking)
		g.wake(now, n)
	case n.phase == unknown && now-n.heardAt > n.silentAfterS, n.owesSleep && now >= n.sleepAfter:
		g.sleep(now, n)
	}
	g.review(now, n)
}

func (g *Gateway) sleep(now float64, n *node) {
	if n.Sleep.SleepCommand == "" { // it goes to sleep by itself
		if !n.present {
			n.owesSleep = false
			n.enter(now, asleep)
		}
		return
	}
	g.log().Info("putting a node to sleep", "node", n.Name)
	n.enter(now, falling)
	n.owesSleep, n.sleepCommanded = false, true
	g.command(now, n, "sleep_command", n.Sleep.SleepCommand, func(now float64, err error) {
		if n.since, n.sleepCommanded = now, false; err != nil {
			g.failedToSleep(now, n, err)
		} else if n.wakeFailures == 0 {
			n.fault = ""
		}
	})
}

func (g *Gateway) failedToSleep(now float64, n *node, cause error) {
	g.blame(n, cause)
	n.owesSleep, n.sleepAfter = true, now+g.backOffS(n.sleepFailures)
	n.sleepFailures++
	if n.enter(now, asleep); n.present {
		n.enter(now, awake)
	}
}

func (g *Gateway) wake(now float64, n *node) {
	g.log().Info("waking a node", "node", n.Name)
	first := n.since == now
	g.command(now, n, "wake_command", n.Sleep.WakeCommand, func(now float64, err error) {
		if err != nil && first && n.phase == waking {
			g.failedToWake(now, n, err)
		}
	})
}

// failedToWake leaves a node alone for a while, but first stops whatever may have half started.
func (g *Gateway) failedToWake(now float64, n *node, cause error) {
	g.blame(n, cause)
	n.wakeFailures++
	n.owesSleep, n.wakeAfter = true, now+g.backOffS(n.wakeFailures+1)
	n.enter(now, asleep)
	g.review(now, n)
	g.lose(now, n)
}

// command runs as the gateway's own user, with its environment, since it may need its keys.
func (g *Gateway) command(now float64, n *node, what, text string, done func(now float64, err error)) {
	n.commanding, n.commandedAt = true, now
	env := workflow.Literals(append(os.Environ(), "VERGE_NODE="+n.Name)...)
	g.background.Go(func() {
		err := g.runCommand(g.own, text, env, nil, commandTimeout)
		if err != nil {
			err = fmt.Errorf("its %s failed: %w", what, err)
		}
		if g.lifetime.Err() == nil {
			g.event(func(now float64) {
				n.commanding = false
				done(now, err)
			})
		}
	})
}
