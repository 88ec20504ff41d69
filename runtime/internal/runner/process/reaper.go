package process

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// children holds the shells that have not been stopped. Its lock is held across each
// fork, so that no child is reaped before it is listed, and no other child still
// holds a freshly copied program open for writing when a command runs it.
var children = struct {
	sync.Mutex
	shells map[int]*shell // by process id, which is also the id of the session
}{shells: map[int]*shell{}}

// startReaper reaps shells and their orphans from now on. Children that other code in this
// program has started are left for that code to wait for.
var startReaper = sync.OnceValue(func() error {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			reapEnded()
		}
	}()
	return guardProcess()
})

func (s *shell) fork(program string, args []string, attributes *syscall.ProcAttr) error {
	if err := startReaper(); err != nil {
		return err
	}
	children.Lock()
	defer children.Unlock()
	pid, err := syscall.ForkExec(program, args, attributes)
	if err != nil {
		return err
	}
	s.identity = identify(pid)
	s.counters = openCounters(pid)
	children.shells[pid] = s
	return nil
}

func (s *shell) forget() {
	children.Lock()
	defer children.Unlock()
	if children.shells[s.PID] == s { // or else a later shell has its id
		delete(children.shells, s.PID)
	}
}

func (s *shell) reapedSoFar() reading {
	children.Lock()
	defer children.Unlock()
	return s.reaped
}

// reap takes the shell's exit status, if it has ended. The caller holds the lock of children.
func (s *shell) reap() bool {
	status, used, ended := wait(s.PID, s.counters)
	if !ended {
		return false
	}
	s.counters.close()
	s.reaped.add(&used)
	s.status = status
	close(s.exited)
	return true
}

// wait reaps a child if it has ended, and returns what it used.
func wait(pid int, counters ioCounters) (status syscall.WaitStatus, used reading, ended bool) {
	counters.addTo(&used)
	var times syscall.Rusage
	reaped, _ := syscall.Wait4(pid, &status, syscall.WNOHANG, &times) // it does not block, so no signal can interrupt it
	used.addTimes(&times)
	return status, used, reaped == pid
}
