package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/runner"
)

const (
	// gate holds the shell until a line comes on descriptor 3. If this program dies
	// first, the pipe ends and so does the shell.
	gate = "read -r VERGE_GATE <&3 || exit; "
	// stopGrace is the time between SIGTERM and SIGKILL.
	stopGrace = 2 * time.Second
)

// shell is an attempt's first process, and the leader of its session.
type shell struct {
	identity
	driver *Driver
	marker string
	gate   *os.File
	exited chan struct{}
	status syscall.WaitStatus // once exited is closed

	counters ioCounters
	reaped   reading // what its ended processes used; guarded by the lock of children
}

var openNull = sync.OnceValues(func() (*os.File, error) { return os.Open(os.DevNull) })

// launch is how to start an attempt's first process.
type launch struct {
	program string
	args    []string
	dir     string
	env     []string
	system  syscall.SysProcAttr
	files   []uintptr // descriptors to follow the gate's
}

func runAs(user *runner.User) syscall.SysProcAttr {
	if user == nil {
		return syscall.SysProcAttr{}
	}
	return syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user.UID, Gid: user.GID, Groups: user.Groups}}
}

func (d *Driver) spawn(job *runner.Job, l *launch) (*shell, error) {
	null, err := openNull()
	if err != nil {
		return nil, err
	}
	l.system.Setsid = true
	// So that the command may open /dev/stdout, which is this pipe.
	if err := giveTo(job.User, job.Output); err != nil {
		return nil, err
	}
	gateReader, gateWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer gateReader.Close()
	s := &shell{driver: d, marker: markerOf(job.ID), gate: gateWriter, exited: make(chan struct{})}
	files := append([]uintptr{null.Fd(), job.Output.Fd(), job.Output.Fd(), gateReader.Fd()}, l.files...)
	if err := s.fork(l.program, l.args, &syscall.ProcAttr{Dir: l.dir, Env: l.env, Files: files, Sys: &l.system}); err != nil {
		return nil, errors.Join(err, gateWriter.Close())
	}
	return s, nil
}

func giveTo(user *runner.User, f *os.File) error {
	if user == nil {
		return nil
	}
	return f.Chown(int(user.UID), int(user.GID))
}

func (s *shell) Handle() runner.Handle {
	text, _ := json.Marshal(s.identity) // numbers and a UUID cannot fail
	return runner.Handle(text)
}

func (s *shell) Folder() *os.Root { return nil }

// Start opens the gate. That fails only if the shell has already gone, which its exit status then explains.
func (s *shell) Start() {
	s.driver.monitor.watch(s, s.driver.SampleEvery)
	_, _ = s.gate.Write([]byte{'\n'})
}

func (s *shell) Wait(ctx context.Context) (*int, error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-s.exited:
	}
	if s.status.Signaled() {
		return nil, fmt.Errorf("it was ended by a signal: %v", s.status.Signal())
	}
	code := s.status.ExitStatus()
	if code != 0 {
		return &code, fmt.Errorf("it exited with status %d", code)
	}
	return &code, nil
}

func (s *shell) Stop(runtime time.Duration) workflow.Usage {
	defer s.gate.Close()
	defer s.forget()
	samples := s.driver.monitor.leave(s)
	if s.hasExited() {
		s.killSurvivors()
	} else {
		s.terminate()
	}
	return samples.finish(runtime.Seconds(), s.reapedSoFar())
}

func (s *shell) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// killSurvivors ends what a shell that has exited left behind.
func (s *shell) killSurvivors() {
	// Descendants inherit the gate. If nobody holds it and the group is empty, the
	// search through every process on the machine can be spared.
	_, err := s.gate.Write([]byte{'\n'})
	if errors.Is(err, syscall.EPIPE) && errors.Is(syscall.Kill(-s.PID, 0), syscall.ESRCH) {
		return
	}
	killTree(s.identity, s.marker, nil)
	reapEnded() // so that what they used is counted
}

// terminate asks a running shell and its descendants to end, and then kills them.
func (s *shell) terminate() {
	tree := findTree(s.identity, s.marker, nil)
	signalAll(tree, syscall.SIGTERM)
	select {
	case <-s.exited:
	case <-time.After(stopGrace):
	}
	killTree(s.identity, s.marker, tree)
	reapEnded()
	<-s.exited
}
