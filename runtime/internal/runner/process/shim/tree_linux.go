package shim

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// tree is a command with all that it has started. Orphans become the shim's children, so none can leave.
type tree struct {
	isNamespace bool // it is all of the shim's PID namespace

	mu        sync.Mutex
	leader    int // the command's process, and its group; 0 when there is no tree
	isStopped bool
}

// obey passes on the driver's signals. After either, no command starts.
func (t *tree) obey(pipe int) {
	for {
		var order [1]byte
		n, err := syscall.Read(pipe, order[:])
		if err == syscall.EINTR {
			continue
		}
		if n != 1 {
			t.stop(syscall.SIGKILL)
			return
		}
		t.stop(syscall.SIGTERM)
	}
}

func (t *tree) stop(signal syscall.Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.isStopped = true
	if t.leader != 0 {
		t.signal(signal)
	}
}

func (t *tree) start(args []string, attributes *syscall.ProcAttr) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.isStopped {
		return syscall.ECANCELED
	}
	t.leader, err = syscall.ForkExec(args[0], args, attributes)
	return err
}

// wait reaps the command and its orphans, and kills what is left when the command has ended.
func (t *tree) wait() (report Report) {
	for {
		pid, status := report.reap(0)
		if pid == t.leader || pid < 0 {
			report.Status = status
			break
		}
	}
	for {
		pid, _ := report.reap(syscall.WNOHANG)
		if pid < 0 || pid == 0 && !t.signal(syscall.SIGKILL) {
			break
		}
		if pid == 0 {
			report.reap(0)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leader = 0
	return report
}

// reap adds what a child has used. It returns 0 if none has ended yet, and -1 if there are none.
func (r *Report) reap(options int) (pid int, status syscall.WaitStatus) {
	var used syscall.Rusage
	pid, err := syscall.Wait4(-1, &status, options|syscall.WALL, &used)
	if err == syscall.EINTR {
		return r.reap(options)
	}
	r.UserNS += used.Utime.Nano()
	r.SystemNS += used.Stime.Nano()
	r.MaxRSSBytes = max(r.MaxRSSBytes, int64(used.Maxrss)<<10) //nolint:unconvert // it has 32 bits on ARMv7
	return pid, status
}

// signal reports whether it has reached a child. Outside a sandbox, one that has become another user is out of reach.
func (t *tree) signal(signal syscall.Signal) (reached bool) {
	if t.isNamespace {
		return syscall.Kill(-1, signal) == nil
	}
	_ = syscall.Kill(-t.leader, signal) // it fails if the group is empty
	for _, pid := range children() {
		again := signal
		group, _ := syscall.Getpgid(pid) // a child has one until it is reaped
		if group == t.leader {
			again = 0
		}
		reached = syscall.Kill(pid, again) == nil || reached
	}
	return reached
}

// children lists the shim's own. Outside a namespace a tree is killed from the top: each death makes more of them.
func children() (pids []int) {
	self := strconv.Itoa(os.Getpid())
	entries, _ := os.ReadDir("/proc") // without it, the process group is all that can be reached
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		status, _ := os.ReadFile("/proc/" + entry.Name() + "/status") // it may have gone
		if strings.Contains(string(status), "\nPPid:\t"+self+"\n") {
			pids = append(pids, pid)
		}
	}
	return pids
}
