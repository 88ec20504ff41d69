package process

import (
	"os"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
)

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, start times still tell processes apart
	return strings.TrimSpace(string(id))
})

// startTicks returns 0 if the process has ended.
func startTicks(pid int) uint64 {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	stat, err := p.Stat()
	if err != nil || stat.State == "Z" && stat.NumThreads <= 1 {
		return 0
	}
	return stat.Starttime
}
