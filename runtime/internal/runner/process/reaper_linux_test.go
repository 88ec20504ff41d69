package process

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"

	"github.com/verge-runtime/verge/runtime/internal/runner"
)

// isGone reports whether the process whose id is in a shared file has ended and been reaped.
func (r *rig) isGone(name string) bool {
	pid, err := strconv.Atoi(r.read(name))
	r.check(err)
	return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

// leaveZombies starts children as a program that embeds the gateway would, and lets them end unawaited.
func (r *rig) leaveZombies() (children []*exec.Cmd) {
	r.check(startReaper())
	for i, attributes := range []*syscall.SysProcAttr{nil, {Setpgid: true}, {Setsid: true}} {
		child := exec.Command("sh", "-c", fmt.Sprint("exit ", 10+i))
		child.SysProcAttr = attributes
		r.check(child.Start())
		r.eventually("a child has ended", func() bool { return peekZombie(unix.P_PID, child.Process.Pid) != 0 })
		children = append(children, child)
	}
	return children
}

func (r *rig) checkStatuses(children []*exec.Cmd) {
	for i, child := range children {
		if err := child.Wait(); child.ProcessState.ExitCode() != 10+i {
			r.Errorf("waiting for the program's own child %d: %v", i, err)
		}
	}
}

func TestOtherChildrenKeepTheirExitStatuses(t *testing.T) {
	r := newRig(t)
	children := r.leaveZombies()
	if result, _ := r.run(r.attempt("exit 7")); result.ExitCode == nil || *result.ExitCode != 7 {
		t.Errorf("the attempt ended with %v", result.Err)
	}
	reapEnded()
	r.checkStatuses(children)
}

func TestOrphansAreReapedWhileOtherChildrenWait(t *testing.T) {
	r := newRig(t)
	children := r.leaveZombies()
	result, log := r.run(r.attempt(`cd "$SHARED"
		(sh -c 'echo $$ > orphan' &)
		(setsid sh -c 'echo $$ > leader' &)
		(setsid sh -c 'sleep 1000 & echo $! > daemon' &)
		sleep 1000 & echo $! > child
		until [ -s orphan ] && [ -s leader ] && [ -s daemon ]; do sleep 0.01; done`))
	if result.Err != nil {
		t.Fatal(result.Err, log)
	}
	for _, name := range []string{"orphan", "leader", "daemon", "child"} {
		r.eventually(name+" has been reaped", func() bool { return r.isGone(name) })
	}
	r.checkStatuses(children)
}

func TestWhatAnOrphanUsedIsItsAttempts(t *testing.T) {
	r := newRig(t)
	// It counts until the kernel has charged it 5 ticks, which are hundredths of a second.
	result, log := r.run(r.attempt(`cd "$SHARED"
		(sh -c 'until [ "${14:-0}" -ge 5 ]; do read -r stat < /proc/$$/stat; set -- $stat; done' & echo $! > orphan)
		while kill -0 "$(< orphan)" 2> /dev/null; do sleep 0.05; done`))
	if result.Err != nil {
		t.Fatal(result.Err, log)
	}
	if used := result.Usage["utime_s"]; used[len(used)-1] < 0.05 {
		t.Errorf("the attempt is credited with %v s", used)
	}
}

func TestRecoverEndsOnlyTheProcessThatAHandleNames(t *testing.T) {
	r := newRig(t)
	a := r.attempt(`sleep 1000 & echo $! > "$SHARED/child"; wait`)
	handles := make(chan runner.Handle, 1)
	a.Started = func(h runner.Handle) error {
		handles <- h
		return nil
	}
	ended := make(chan runner.Result)
	go func() { ended <- r.runner.Run(context.Background(), a) }()
	handle := <-handles
	r.eventually("the command has begun", func() bool { return r.read("child") != "" })

	var shell identity
	r.check(json.Unmarshal([]byte(handle), &shell))
	const released = `{"pid":%d,"start_ticks":%d,"boot_id":%q}`
	if want := fmt.Sprintf(released, shell.PID, shell.StartTicks, bootID()); string(handle) != want {
		t.Errorf("the handle is %s, want %s", handle, want)
	}
	next := &Driver{}
	next.Recover(runner.Handle(fmt.Sprintf(released, shell.PID, shell.StartTicks, "another boot")), a.ID)
	next.Recover(runner.Handle(fmt.Sprintf(released, shell.PID, shell.StartTicks-1, bootID())), "an earlier attempt")
	next.Recover(`{"container":"of another driver"}`, a.ID)
	if len(findTree(shell, markerOf(a.ID), nil)) != 2 {
		t.Error("the handle of another process has ended this one")
	}
	next.Recover(handle, a.ID)
	if result := <-ended; result.Err == nil {
		t.Error("the attempt succeeded")
	}
	r.eventually("its child has gone", func() bool { return r.isGone("child") })
}

func TestACommandThatIsRefusedNeverBegins(t *testing.T) {
	r := newRig(t)
	refused := errors.New("refused")
	a := r.attempt("echo began")
	a.Started = func(runner.Handle) error { return refused }
	if result, log := r.run(a); !errors.Is(result.Err, refused) || log != "" {
		t.Errorf("it ended with %v, and printed %q", result.Err, log)
	}
}
