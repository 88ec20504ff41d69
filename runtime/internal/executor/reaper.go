package executor

import (
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// children holds the shells that have not been reaped. Its lock is held across each
// fork, so that no child is reaped before it is listed, and no other child still
// holds a freshly copied program open for writing when a command runs it.
var children struct {
	sync.Mutex
	byPID map[int]*process
}

var startReaper = sync.OnceValues(func() (*os.File, error) {
	children.byPID = map[int]*process{}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			for reapOne() {
			}
		}
	}()
	if err := guardProcess(); err != nil {
		return nil, err
	}
	return os.Open(os.DevNull)
})

// reapOne reaps a shell or an orphan, and credits what it used to its attempt.
func reapOne() (more bool) {
	pid := nextZombie()
	if pid == 0 {
		return false
	}
	children.Lock()
	owner := children.byPID[pid]
	children.Unlock()
	var used reading
	session := pid
	if owner != nil {
		owner.counters.drain(&used)
	} else if pid > 0 {
		session, _ = unix.Getsid(pid) // with none it is nobody's
		openCounters(pid).drain(&used)
	}
	var status syscall.WaitStatus
	var times syscall.Rusage
	pid, err := syscall.Wait4(pid, &status, syscall.WNOHANG, &times) // it does not wait, so no signal can interrupt it
	used.addTimes(&times)

	children.Lock()
	defer children.Unlock()
	if p := children.byPID[pid]; p != nil {
		delete(children.byPID, pid)
		p.reaped.add(&used)
		p.status = status
		close(p.exited)
	} else if p := children.byPID[session]; p != nil {
		p.reaped.add(&used)
	}
	return pid > 0 || err != nil && nextZombie() > 0 // a fork that fails reaps its own child
}

func (p *process) reapedSoFar() reading {
	children.Lock()
	defer children.Unlock()
	return p.reaped
}
