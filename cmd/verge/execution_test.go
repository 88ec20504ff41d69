package main

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/api"
)

func wide(t *testing.T, flags ...string) *rig {
	t.Parallel()
	r := newRig(t, flags...)
	r.flags = append(r.flags, "--cluster", r.write("cluster.yaml", "nodes: [{name: n, local: true, cores: 8, idle_watts: 1, busy_watts: 9}]"))
	return r.start()
}

func TestRetriesBackOffAndTimeoutsCount(t *testing.T) {
	r := wide(t, "--policy", "eft")
	w := r.ends(r.submit(`tasks:
- {name: third, retries: 5, run: 'echo try $VERGE_ATTEMPT; test ! -e left; touch left; test $VERGE_ATTEMPT = 3'}
- {name: slow, retries: 1, timeout: 100ms, run: sleep 100}
- {name: child, after: slow, run: "true"}`), "failed: third succeeded 3, slow failed 2, child skipped 0")
	third := w.Tasks[0]
	if third.Earlier[1].StartedAt.Sub(third.Earlier[0].StartedAt) < time.Second || third.StartedAt.Sub(third.Earlier[1].StartedAt) < 2*time.Second {
		t.Errorf("the attempts did not back off: %+v", third)
	}
	contains(t, third.Earlier[0].Policy+" "+third.Earlier[0].Error, "eft it exited with status 1")
	contains(t, w.Tasks[1].Error, "timeout of 100ms")
	contains(t, r.cli("logs", w.ID, "third"), "try 1\ntry 2\ntry 3\n")
	if history := r.cli("history"); strings.Count(history, "\n") != 1 {
		t.Errorf("failed attempts are in the history: %s", history)
	}
}

// tree starts a child, one that ignores SIGTERM, and one that leaves the session and is orphaned.
var tree = `
    sh -c '` + holding("$SHARED/child") + `; sleep 100' &
    sh -c 'trap "" TERM; ` + holding("$SHARED/deaf") + `; sleep 100' &
    (setsid sh -c '` + holding("$SHARED/daemon") + `; exec env -i sleep 100' 3<&- >/dev/null 2>&1 &)
`

func TestNoProcessOutlivesItsAttempt(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a gateway follow a process out of its group")
	}
	for name, ending := range map[string]string{"cancel": "wait", "exit": "until [ -e $SHARED/go ]; do sleep 0.01; done"} {
		t.Run(name, func(t *testing.T) {
			r := serve(t, "--policy", "eft")
			id := r.submit("tasks:\n- {name: later, after: tree, run: 'true'}\n- name: tree\n  run: |" + tree + "    " + ending)
			processes := []string{"child", "deaf", "daemon"}
			if r.appears(processes...); name == "cancel" {
				r.cli("cancel", id)
				r.ends(id, "cancelled: later cancelled 0, tree cancelled 1")
			} else {
				r.write("go", "")
				r.ends(id, "succeeded: later succeeded 1, tree succeeded 1")
			}
			for _, p := range processes {
				eventually(t, p+" has been killed", func() bool { return !alive(r.path(p)) })
			}
		})
	}
}

func TestALogKeepsItsStartAndItsEnd(t *testing.T) {
	r := serve(t, "--policy", "eft")
	w := r.ends(r.submit("tasks: [{name: a, run: echo first; yes | head -c 20000000; echo last}]"), "succeeded: a succeeded 1")
	log := string(must(r.Log(t.Context(), w.ID, "a", 0, 0)))
	if len(log) > 1<<20+256<<10+200 || !strings.HasPrefix(log, "first\n") || !strings.HasSuffix(log, "y\nlast\n") || !strings.Contains(log, "passed 1 MiB; its end follows when the attempt is over]\n[verge: 18689291 bytes of the log are left out") {
		t.Errorf("the log has %d bytes, from %q to %q", len(log), log[:20], log[len(log)-20:])
	}
}

func TestTasksGetNothingOfTheGatewaysEvenWithoutASandbox(t *testing.T) {
	r := newRig(t, "--policy", "eft", "--no-sandbox")
	r.data = r.path("data") // which the tasks' user can enter
	w := r.start().wait(r.submit(`tasks: [{name: a, run: 'set +e; id -u; env; cat /proc/$PPID/environ /proc/$(ps -o ppid:1= -p $PPID)/environ; cd $SHARED/data && echo entered; cat token state/verge.db'}]`))
	log := string(must(r.Log(t.Context(), w.ID, "a", 0, 0)))
	contains(t, log, "VERGE_TASK=a", "entered")
	if strings.Contains(log, "GATEWAY_SECRET") {
		t.Errorf("the task saw the gateway's environment:\n%s", log)
	}
	if os.Geteuid() == 0 && (strings.HasPrefix(log, "0\n") || strings.Contains(log, r.file(api.TokenFile)) || strings.Contains(log, "SQLite")) {
		t.Errorf("under a root gateway, the task was root or read its secrets:\n%.500s", log)
	}
}

func TestAHungTaskDrawsNoQueue(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.flags = []string{"--cluster", r.write("cluster.yaml", `nodes:
- {name: best, local: true, cores: 1, speed: 2, idle_watts: 1, busy_watts: 2}
- {name: other, local: true, cores: 4, idle_watts: 1, busy_watts: 40}`)}
	r.start().submit("tasks: [{name: hung, runtime: 20ms, where: {node: best}, run: sleep 2; echo > $SHARED/x late; sleep 100}]")
	r.appears("x") // it has now run a hundred times its estimate
	for _, policy := range policies.BuiltIn() {
		r.cli("policy", "use", policy)
		for _, deadline := range []string{"deadline: 0.5s\n", "", "deadline: 1h\n"} {
			id := r.submit(deadline + "tasks: [{name: a, runtime: 20ms, run: 'true'}]")
			eventually(t, "it is placed", func() bool { return must(r.Status(t.Context(), id)).Tasks[0].Node != "" })
			if node := must(r.Status(t.Context(), id)).Tasks[0].Node; node != "other" {
				t.Errorf("%s with %q queued a task behind the hung one", policy, deadline)
			} else {
				r.wait(id)
			}
		}
	}
}
