package executor

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// Process identifies the shell of an attempt. Ids are reused, so it takes the boot
// and the start time to know that a process is the same one.
type Process struct {
	PID        int    `json:"pid"`
	StartTicks uint64 `json:"start_ticks"`
	BootID     string `json:"boot_id"`
}

const (
	// markerVariable finds an attempt's processes that have left its session.
	markerVariable = "VERGE_ATTEMPT_ID"
	// gate holds the shell until a line comes on descriptor 3. If the gateway dies
	// first, the pipe ends and so does the shell.
	gate = "read -r VERGE_GATE <&3 || exit; "
	// stopGrace is the time between SIGTERM and SIGKILL.
	stopGrace = 2 * time.Second
)

type process struct {
	Process
	marker string
	gate   *os.File
	output *os.File
	exited chan struct{}
	status syscall.WaitStatus // once exited is closed

	counters ioCounters
	reaped   reading // what its ended processes used; guarded by the lock of children
}

func (e *Executor) spawn(l *launch) (*process, error) {
	null, err := startReaper()
	if err != nil {
		return nil, err
	}
	p := &process{marker: markerVariable + "=" + l.id, exited: make(chan struct{})}
	var gateEnd, outputEnd *os.File
	if gateEnd, p.gate, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer gateEnd.Close()
	if p.output, outputEnd, err = os.Pipe(); err != nil {
		return nil, errors.Join(err, p.gate.Close())
	}
	defer outputEnd.Close()
	attr := &syscall.ProcAttr{
		Dir: l.dir, Env: l.env,
		Files: []uintptr{null.Fd(), outputEnd.Fd(), outputEnd.Fd(), gateEnd.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	}
	if u := e.User; u != nil {
		attr.Sys.Credential = &syscall.Credential{Uid: u.UID, Gid: u.GID, Groups: u.Groups}
		// So that the command may open /dev/stdout, which is this pipe.
		err = outputEnd.Chown(int(u.UID), int(u.GID))
	}
	if err == nil {
		children.Lock()
		if p.PID, err = syscall.ForkExec(l.args[0], l.args, attr); err == nil {
			children.byPID[p.PID], p.counters = p, openCounters(p.PID)
		}
		children.Unlock()
	}
	if err != nil {
		return nil, errors.Join(err, p.gate.Close(), p.output.Close())
	}
	p.Process = identify(p.PID)
	return p, nil
}

// release lets the command begin. It fails only if the shell has already gone,
// which its exit status then explains.
func (p *process) release() { _, _ = p.gate.Write([]byte{'\n'}) }

func (p *process) outcome() (*int, error) {
	if p.status.Signaled() {
		return nil, fmt.Errorf("it was ended by a signal: %v", p.status.Signal())
	}
	code := p.status.ExitStatus()
	if code != 0 {
		return &code, fmt.Errorf("it exited with status %d", code)
	}
	return &code, nil
}

// stop ends whatever is left of the attempt.
func (p *process) stop() {
	defer p.gate.Close()
	select {
	case <-p.exited:
		// Descendants inherit the gate. If nobody holds it and the group is empty, the
		// search through every process on the machine can be spared.
		_, err := p.gate.Write([]byte{'\n'})
		if errors.Is(err, syscall.EPIPE) && errors.Is(syscall.Kill(-p.PID, 0), syscall.ESRCH) {
			return
		}
		killTree(p.Process, p.marker, nil)
	default:
		tree := findTree(p.Process, p.marker, nil)
		signalAll(tree, syscall.SIGTERM)
		select {
		case <-p.exited:
		case <-time.After(stopGrace):
		}
		killTree(p.Process, p.marker, tree)
		<-p.exited
	}
}

// KillSurvivors ends the processes that an attempt of an earlier gateway has left,
// and returns when they are gone.
func KillSurvivors(shell Process, attemptID string) {
	if shell.PID > 0 && shell.BootID == bootID() {
		killTree(shell, markerVariable+"="+attemptID, nil)
	}
}

// killTree goes on until nothing is found, as processes may fork while they are killed.
func killTree(shell Process, marker string, known []Process) {
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		if known = findTree(shell, marker, known); signalAll(known, syscall.SIGKILL) == 0 {
			return
		}
		time.Sleep(pause)
	}
}

func signalAll(tree []Process, sig syscall.Signal) (reached int) {
	for _, p := range tree {
		if syscall.Kill(p.PID, sig) == nil {
			reached++
		}
	}
	return reached
}
