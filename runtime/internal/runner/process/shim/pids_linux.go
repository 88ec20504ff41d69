package shim

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// pidCounter chooses where a PID namespace's next ids lie. They would otherwise be the same in
// every sandbox, and two tasks would share a file such as /tmp/work.$$.
type pidCounter struct {
	file  int // ns_last_pid
	limit int64
}

// openPIDCounter returns nil on a kernel that is built without one.
func openPIDCounter() *pidCounter {
	text, _ := os.ReadFile("/proc/sys/kernel/pid_max")
	limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return nil
	}
	file, err := syscall.Open("/proc/sys/kernel/ns_last_pid", syscall.O_WRONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return &pidCounter{file, limit}
}

func (c *pidCounter) moveTo(place uint32) {
	const reserved = 300 // the kernel's own lowest, once ids have wrapped
	if c != nil {
		last := reserved + int64(place)*(c.limit-reserved)>>32
		_, _ = syscall.Pwrite(c.file, strconv.AppendInt(nil, last, 10), 0) // the command can run with any id
	}
}
