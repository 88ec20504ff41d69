package dispatch

import (
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/machine"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

func (r *rig) join(name string, m machine.Description, done func(error)) (id string, err error) {
	r.do(func() {
		id, err = r.d.Site.Join("token", &wire.Join{Name: name, Machine: m}, wire.Secret("secret"), done)
	})
	return id, err
}

func (r *rig) statusOfPi() api.Node {
	nodes := r.d.Site.Status().Nodes
	return nodes[slices.IndexFunc(nodes, func(n api.Node) bool { return n.Name == "pi" })]
}

func TestAJoinIsAnsweredAfterItsCommitAndCanBeRepeated(t *testing.T) {
	r, answered := newRig(t), 0
	first, err := r.join("new", smallMachine, func(error) { answered++ })
	r.check(err)
	again, err := r.join("new", smallMachine, func(error) { answered++ })
	r.check(err)
	if again != first || answered != 0 {
		t.Errorf("it got the ids %s and %s, and %d answers before the commit", first, again, answered)
	}
	r.commit(nil)
	if answered != 2 || r.nodes[0].ID != first {
		t.Errorf("it got %d answers, and the disk has %+v", answered, r.nodes)
	}
}

func TestAJoinIsRefused(t *testing.T) {
	r := newRig(t)
	for name, want := range map[string]string{"gw": "the gateway's own node", "pi": "has already joined", "a\nb": "no control characters", "": "needs a name"} {
		if _, err := r.join(name, smallMachine, r.check); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the name %q gave %v, not %q", name, err, want)
		}
	}
	if _, err := r.join("new", machine.Description{}, r.check); err == nil {
		t.Error("a machine with no cores has joined")
	}
}

func TestARemovedAgentIsHeardNoMoreAndItsPlaceIsUsedAgain(t *testing.T) {
	r := newRig(t)
	r.submit(onPi)
	key := r.beginOnPi()
	r.do(func() {
		_, err := r.d.Site.Remove("pi", r.check)
		r.check(err)
	})
	r.want("its response", r.respond("pi", key, wire.Response{}), noAck)
	r.wantTask(api.Waiting, 1)
	_, err := r.join("new", smallMachine, r.check)
	r.check(err)
	nodes := r.d.Site.Cluster().Nodes
	if len(nodes) != 3 || nodes[1].Name != "new" {
		t.Errorf("the cluster is %+v", nodes)
	}
}

func TestAnAgentThatIsTooOldGetsNoWorkAndSaysWhy(t *testing.T) {
	r := newRig(t)
	r.do(func() {
		r.d.Site.Heartbeat("pi", &wire.Heartbeat{Version: wire.Version - 1, Session: "s", EveryS: heartbeatS, Listening: true, Busy: []string{"old"}})
	})
	r.submit(onPi)
	r.wantSent()
	status := r.statusOfPi()
	if !strings.Contains(status.Error, "the agent is too old") {
		t.Errorf("its status is %+v", status)
	}
}

func TestTheResponseOfAnAgentThatIsTooOldWaitsForItsUpgrade(t *testing.T) {
	r := newRig(t)
	r.submit(onPi)
	key := r.beginOnPi()
	r.report("pi", &wire.Report{Version: wire.Version - 1, Key: key, Response: &wire.Response{}})
	r.commit(nil)
	r.wantTask(api.Running, 1)
	r.respond("pi", key, wire.Response{})
	r.commit(nil)
	r.wantTask(api.Succeeded, 1)
}

func TestOnlyAChangedMachineIsWritten(t *testing.T) {
	r := newRig(t)
	larger := smallMachine
	larger.Cores = 8
	for range 3 {
		r.do(func() {
			r.d.Site.Heartbeat("pi", &wire.Heartbeat{Version: wire.Version, Session: "s", EveryS: heartbeatS, Listening: true, Machine: larger})
		})
	}
	r.commit(nil)
	if len(r.nodes) != 1 || r.statusOfPi().Cores != 8 {
		t.Errorf("it wrote %+v, and shows %+v", r.nodes, r.statusOfPi())
	}
}

func TestTheClusterFileIsLaidOverWhatAgentsReport(t *testing.T) {
	r := newRig(t)
	listed := smallMachine.Node("pi")
	listed.Cores, listed.Speed, listed.SpeedAssumed = 1, 9, true
	r.do(func() { r.check(r.d.Site.UseFile(&cluster.Cluster{Nodes: []cluster.Node{listed}})) })
	status := r.statusOfPi()
	if status.Cores != 1 || status.Speed != smallMachine.Speed {
		t.Errorf("it should have the file's cores and the agent's speed: %+v", status)
	}
	listed.Local = true
	r.do(func() {
		if r.d.Site.UseFile(&cluster.Cluster{Nodes: []cluster.Node{listed}}) == nil {
			t.Error("a node with an agent has become local")
		}
	})
}
