package dispatch

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

const (
	onPi = "tasks: [{name: a, run: work, where: {node: pi}}]"
	onGw = "tasks: [{name: a, run: work, where: {node: gw}}]"
)

func TestAnAgentCannotAnswerAnothersRequest(t *testing.T) {
	r := newRig(t)
	r.submit(onPi)
	key := r.wantSent("run on pi")[0].Key
	r.want("another's request for leave", r.askLeave("box", key, "its process"), refused)
	r.want("a stranger's request for leave", r.askLeave("stranger", key, "its process"), noAck)
	r.commit(nil)
	if r.disk[0].Attempts != 0 {
		t.Errorf("the attempt counts as begun: %+v", r.disk[0])
	}

	leave := r.askLeave("pi", key, "process")
	r.commit(nil)
	r.want("its own request for leave", leave, accepted)
	r.want("another's response", r.respond("box", key, wire.Response{}), refused)
	r.want("a stranger's response", r.respond("stranger", key, wire.Response{}), noAck)
	r.wantTask(api.Running, 1)
	if r.d.Site.AttemptOf("box", key) != nil || r.d.Site.AttemptOf("pi", key) == nil {
		t.Error("the attempt, and with it its log, is not its own agent's alone")
	}

	r.want("its own response", r.respond("pi", key, wire.Response{}), accepted)
	r.want("a second response", r.respond("pi", key, wire.Response{Error: "late"}), refused)
	r.wantTask(api.Succeeded, 1)
	if !slices.Equal(r.ends, []control.State{control.Succeeded}) {
		t.Errorf("the workflow ended as %v", r.ends)
	}
}

func TestARequestIsSentAgainWhenAHeartbeatLacksIt(t *testing.T) {
	r := newRig(t)
	r.submit(onPi)
	key := r.wantSent("run on pi")[0].Key
	r.wait(1)
	r.heartbeat("pi") // it may have crossed the request
	r.wantSent()

	r.wait(2)
	r.heartbeat("box")
	r.heartbeat("pi", key)
	r.wantSent()

	r.heartbeat("pi")
	r.heartbeat("pi")
	again := r.wantSent("run on pi")[0].Key
	if again != key {
		t.Errorf("it was sent again as %s, not %s, so it could run twice", again, key)
	}
}

func TestARequestThatHasHadLeaveIsNeverSentAsARunAgain(t *testing.T) {
	r := newRig(t)
	r.submit(onPi)
	key := r.beginOnPi()
	r.wait(3)
	r.heartbeat("pi") // it has restarted
	r.wantSent("recall on pi")
	r.respond("pi", key, wire.Response{Error: "the agent stopped", Interrupted: true})
	r.commit(nil)
	if r.beginOnPi() == key {
		t.Error("the second attempt has the key of the first")
	}
	task := r.wantTask(api.Running, 2)
	if task.Failures != 0 || len(task.Earlier) != 1 || task.Earlier[0].Error != "the agent stopped" {
		t.Errorf("its record is %+v", task)
	}
}

func TestWhatAnAgentHasInHandUnaskedIsStopped(t *testing.T) {
	r := newRig(t)
	r.heartbeat("box", "left over")
	key := r.wantSent("stop on box")[0].Key
	if key != "left over" {
		t.Errorf("it stopped %q", key)
	}
}

func TestLeaveIsGivenOnlyAfterTheCommitAndToOneProcess(t *testing.T) {
	r := newRig(t)
	r.submit(onPi)
	key := r.wantSent("run on pi")[0].Key
	r.commit(nil)
	first, repeat := r.askLeave("pi", key, "one"), r.askLeave("pi", key, "one")
	r.want("leave before the commit", first, waiting)
	r.want("its repeat before the commit", repeat, waiting)
	r.want("leave for a second process", r.askLeave("pi", key, "two"), refused)
	task := r.wantTask(api.Running, 1)
	if task.Process != "one" || task.Order != key {
		t.Errorf("its record is %+v", task)
	}
	r.want("leave", first, accepted)
	r.want("its repeat", repeat, accepted)
	r.want("leave for a second process, later", r.askLeave("pi", key, "two"), refused)
}

func TestAFailedCommitGivesNoLeaveUntilTheRecordIsWrittenAgain(t *testing.T) {
	r := newRig(t)
	r.submit(onPi)
	key := r.wantSent("run on pi")[0].Key
	leave := r.askLeave("pi", key, "process")
	r.commit(errors.New("the disk is full"))
	r.want("leave", leave, noAck)
	leave = r.askLeave("pi", key, "process")
	r.wantTask(api.Running, 1)
	r.want("leave at the second asking", leave, accepted)
}

func TestACancelDuringTheCommitWithholdsLeave(t *testing.T) {
	r := newRig(t)
	w := r.submit(onPi)
	leave := r.askLeave("pi", r.wantSent("run on pi")[0].Key, "process")
	r.do(func() { r.d.Cancel(w, w.Seq, r.check) })
	r.commit(nil)
	r.want("leave", leave, refused)
}

func TestAStopIsRepeatedUntilTheAgentResponds(t *testing.T) {
	r := newRig(t)
	w := r.submit(onPi)
	key := r.beginOnPi()
	r.do(func() { r.d.Cancel(w, w.Seq, r.check) })
	r.wantSent("stop on pi")
	r.wait(3)
	r.heartbeat("pi", key)
	r.wantSent("stop on pi")
	r.wantTask(api.Running, 1)
	r.respond("pi", key, wire.Response{Error: "stopped", Interrupted: true})
	r.wantTask(api.Cancelled, 1)
}

func TestTheResultOfALostNodeIsRefused(t *testing.T) {
	r := newRig(t)
	r.submit(onPi)
	key := r.beginOnPi()
	r.wait(leaseS + 1)
	r.wantSent("stop on pi")
	r.want("the response", r.respond("pi", key, wire.Response{}), refused)
	r.wantTask(api.Waiting, 1)
}

func TestALocalProcessAlsoWaitsForTheCommit(t *testing.T) {
	r := newRig(t)
	r.submit(onGw)
	var leaves []error
	r.do(func() { r.local[0].Begin("process", func(err error) { leaves = append(leaves, err) }) })
	if leaves != nil {
		t.Fatalf("before the commit it was told %v", leaves)
	}
	r.wantTask(api.Running, 1)
	if !slices.Equal(leaves, []error{nil}) {
		t.Fatalf("after the commit it was told %v", leaves)
	}
	r.do(func() {
		r.local[0].End(runner.Result{Err: errors.New("exit status 3"), ExitCode: new(3)}, control.Trouble{})
	})
	task := r.wantTask(api.Failed, 1)
	if task.ExitCode == nil || *task.ExitCode != 3 || task.Process != "" {
		t.Errorf("its record is %+v", task)
	}
}

func TestTheNextGatewayAdoptsAnAttempt(t *testing.T) {
	old := newRig(t)
	old.submit(onPi)
	key := old.beginOnPi()

	r := newRig(t)
	w := r.parse(onPi)
	w.Tasks, r.disk = slices.Clone(old.disk), old.disk
	r.do(func() { r.d.Resume(w, nil) })
	asked := r.wantSent("recall on pi")[0].Key
	if asked != key {
		t.Errorf("it asked after %s, not %s", asked, key)
	}
	r.want("leave for a second process", r.askLeave("pi", key, "another"), refused)
	r.want("the response", r.respond("pi", key, wire.Response{}), accepted)
	r.wantTask(api.Succeeded, 1)
}

func TestAResponseIsBoundedBeforeItIsRecorded(t *testing.T) {
	r := newRig(t)
	r.submit(onPi)
	r.respond("pi", r.beginOnPi(), wire.Response{Error: strings.Repeat("x", 1<<20), RuntimeS: -5})
	task := r.wantTask(api.Failed, 1)
	if len(task.Error) != 2000 || task.RuntimeS != 0 {
		t.Errorf("it has an error of %d bytes, and ran for %g s", len(task.Error), task.RuntimeS)
	}
}
