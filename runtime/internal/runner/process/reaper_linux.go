package process

import (
	"os"
	"strconv"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// guardProcess makes orphaned descendants this process's to reap, and hides its
// environment and memory from tasks that run as the same user.
func guardProcess() error {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // an emulator may refuse; orphans are then found by their marker
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}

// reapEnded reaps every shell and orphan that has ended.
func reapEnded() {
	for {
		pid := peekZombie(unix.P_ALL, 0)
		if pid == 0 {
			return
		}
		if !reapIfOurs(pid) {
			break
		}
	}
	// The kernel would show that child again until its owner waits for it, and so hide the rest.
	all, _ := procfs.AllProcs()
	for _, p := range all {
		if peekZombie(unix.P_PID, p.PID) != 0 {
			reapIfOurs(p.PID)
		}
	}
}

// reapIfOurs reaps a shell or an orphan, and credits what it used to its attempt.
func reapIfOurs(pid int) bool {
	children.Lock()
	defer children.Unlock()
	if s := children.shells[pid]; s != nil && !s.hasExited() {
		return s.reap()
	}
	session, err := unix.Getsid(pid)
	if err != nil || !isOrphan(pid, session) {
		return false
	}
	counters := openCounters(pid)
	defer counters.close()
	_, used, ended := wait(pid, counters)
	if s := children.shells[session]; s != nil && ended {
		s.reaped.add(&used)
	}
	return ended
}

// isOrphan tells a child that was adopted from one that other code in this program started.
// The latter is in this program's session, which no task can enter, or else leads its own.
func isOrphan(pid, session int) bool {
	if session == pid {
		return !isAwaited(pid)
	}
	own, _ := unix.Getsid(0) // it cannot fail for the caller
	return session != own
}

// isAwaited reports whether this program holds a descriptor of a child that has ended.
// Since Linux 5.4, os/exec holds one for each child until it has waited for it.
func isAwaited(pid int) bool {
	descriptors, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range descriptors {
		fd, err := strconv.Atoi(entry.Name())
		if err == nil && peekZombie(unix.P_PIDFD, fd) == pid {
			return true
		}
	}
	return false
}

// peekZombie returns a child that has ended among those named, or 0, and leaves it to be reaped.
func peekZombie(idType, id int) int {
	var info unix.Siginfo
	if unix.Waitid(idType, id, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil {
		return 0
	}
	// x/sys hides the union that holds the id. It follows three words, aligned as a pointer.
	return int((*struct {
		_   [3]int32
		_   [0]uintptr
		pid int32
	})(unsafe.Pointer(&info)).pid)
}
