package process

import (
	"sync"

	"golang.org/x/sys/unix"
)

// mountTable notices when anything is mounted, unmounted or remounted. A sandbox has a copy of the mounts
// as they were, and would go on seeing a disk as read-only, or not see a new one.
type mountTable struct {
	mu      sync.Mutex
	file    int
	changes int64
}

var mounts = sync.OnceValue(func() *mountTable {
	file, _ := unix.Open("/proc/self/mounts", unix.O_RDONLY|unix.O_CLOEXEC, 0) // without /proc there is no sandbox, and poll ignores -1
	return &mountTable{file: file}
})

// era changes whenever the mounts have.
func (t *mountTable) era() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(t.file), Events: unix.POLLPRI}}, 0)
	if ready != 0 {
		t.changes++
	}
	return t.changes
}
