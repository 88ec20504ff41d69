package dispatch

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/wire"
	"github.com/verge-runtime/verge/runtime/internal/wol"
)

var goodCard = wol.Card{MAC: "02:00:00:00:00:01", Address: netip.MustParseAddr("10.0.0.2")}

func TestSleepIsBuiltInOnlyWhereTheFileHasNoCommand(t *testing.T) {
	for _, c := range []struct {
		sleep cluster.Sleep
		tier  cluster.Tier
		card  wol.Card
		want  string
	}{
		{card: goodCard, want: "built in"},
		{card: wol.Card{Obstacle: "no\x1bwake"}, want: "no wake"},
		{want: "has not said"},
		{card: goodCard, tier: cluster.Cloud, want: "a cloud node needs"},
		{card: goodCard, sleep: cluster.Sleep{SleepCommand: "s"}, want: "no wake_command"},
		{card: goodCard, sleep: cluster.Sleep{WakeCommand: "w"}, want: "as listed"},
		{card: goodCard, sleep: cluster.Sleep{SleepCommand: "s", WakeCommand: "w"}, want: "as listed"},
	} {
		n := &node{joined: &store.Node{}}
		n.joined.Machine.Card = c.card
		sleep, err := n.sleepOf(&cluster.Node{Tier: c.tier, Sleep: &c.sleep})
		got := "as listed"
		if sleep == nil {
			got = textOf(err)
		} else if sleep.BuiltIn {
			got = "built in"
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

// lan is a rig whose agent box has a sleep with no commands.
type lan struct {
	*rig
	cannotWake error
	packets    []wol.Card
}

func (l *lan) CanWake(_ wol.Card, done func(error)) { done(l.cannotWake) }
func (l *lan) Wake(card wol.Card, _ func(error))    { l.packets = append(l.packets, card) }

func newLAN(t *testing.T, cannotWake error, agentsWithTheCard ...string) *lan {
	l := &lan{rig: newRig(t), cannotWake: cannotWake}
	l.d.host = l
	for _, agent := range agentsWithTheCard {
		h := &wire.Heartbeat{Version: wire.Version, Session: "s", EveryS: heartbeatS, Listening: true, Machine: smallMachine}
		h.Machine.Card = goodCard
		l.do(func() { l.d.Site.Heartbeat(agent, h) })
	}
	l.useSleep(&cluster.Sleep{})
	l.wait(1)
	return l
}

func (l *lan) useSleep(sleep *cluster.Sleep) {
	box := smallMachine.Node("box")
	box.Sleep = sleep
	l.do(func() { l.check(l.d.Site.UseFile(&cluster.Cluster{Nodes: []cluster.Node{box}})) })
}

func TestABoxIsAskedToSuspendOnceItsCardIsOnTheDisk(t *testing.T) {
	l := newLAN(t, nil, "box")
	l.wantSent()
	l.commit(nil)
	if len(l.sent) != 1 || !l.sent[0].Suspend {
		t.Fatalf("it has sent %+v", l.sent)
	}
	askLeave := func(agent string) *verdict {
		return l.report(agent, &wire.Report{Key: l.sent[0].Key, Suspending: true})
	}
	l.want("leave for another", askLeave("pi"), refused)
	l.want("leave", askLeave("box"), accepted)

	l.useSleep(nil)
	l.want("leave, once it is to stay awake", askLeave("box"), refused)
	if len(l.packets) != 1 || l.packets[0] != goodCard {
		t.Errorf("it has sent magic packets to %v", l.packets)
	}
}

func TestABoxThatIsOutOfReachOrSharedIsNotAskedToSuspend(t *testing.T) {
	for want, l := range map[string]*lan{
		"another network":            newLAN(t, errors.New("another network"), "box"),
		"node pi is on the same box": newLAN(t, nil, "box", "pi"),
	} {
		l.commit(nil)
		l.wantSent()
		if fault := l.d.control.Node(l.now, l.d.Site.agentIndex("box")).Fault; !strings.Contains(fault, want) {
			t.Errorf("its fault is %q, not %q", fault, want)
		}
	}
}
