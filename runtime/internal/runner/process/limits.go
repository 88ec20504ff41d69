package process

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/verge-runtime/verge/runtime/internal/cgroup"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/runner/ration"
)

// Limits is how much of this machine tasks may have, and the means to hold them to that. A nil one sets none.
type Limits struct {
	budget ration.Budget
	// perUser is the tasks' RLIMIT_NPROC. That counts all of a user's processes, so it cannot follow a control group's limit.
	perUser int
	memory  cgroup.MemoryLimit
	tasks   *cgroup.Tasks // nil unless the kernel offers one
}

// measureLimits returns this machine's, with the monitor alone to enforce them.
func measureLimits() *Limits {
	own := cgroup.Find()
	l := &Limits{memory: own.MemoryLimit()}
	var rlimit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NPROC, &rlimit) // it cannot fail
	perUser := lowest(int64(min(rlimit.Cur, math.MaxInt32)), kernelSetting("threads-max"), kernelSetting("pid_max"))
	totalBytes, _ := machineMemory()
	l.perUser = ration.ProcessesFor(int(perUser))
	l.budget = ration.Budget{
		TotalBytes: lowest(totalBytes, l.memory.Bytes),
		Processes:  ration.ProcessesFor(int(lowest(perUser, int64(own.MaxProcesses())))),
	}
	return l
}

// claimLimits is measureLimits, but has the kernel enforce what it can. For that it divides this program's control group.
var claimLimits = sync.OnceValue(func() *Limits {
	l := measureLimits()
	l.tasks = cgroup.Find().Divide(cgroup.Limits{MemoryBytes: l.budget.TotalBytes - l.budget.ReserveBytes(), Processes: l.budget.Processes})
	return l
})

// kernel says which of them the kernel enforces.
func (l *Limits) kernel() cgroup.Controllers {
	if l == nil || l.tasks == nil {
		return cgroup.Controllers{}
	}
	return l.tasks.Controllers
}

// lowest takes 0 for no limit.
func lowest(limits ...int64) (least int64) {
	for _, limit := range limits {
		if limit > 0 && (least == 0 || limit < least) {
			least = limit
		}
	}
	return least
}

func kernelSetting(name string) int64 {
	text, _ := os.ReadFile("/proc/sys/kernel/" + name)
	value, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64) // 0 if there is none
	return value
}

// machineMemory returns zeros where there is no /proc.
func machineMemory() (totalBytes int64, info procfs.Meminfo) {
	fs, err := procfs.NewDefaultFS()
	if err == nil {
		info, err = fs.Meminfo()
	}
	if err != nil || info.MemTotalBytes == nil || info.MemAvailableBytes == nil || info.SwapFreeBytes == nil {
		return 0, info
	}
	return int64(*info.MemTotalBytes), info
}

// availableBytes counts free swap, so that no task is killed that would have finished with it.
func (l *Limits) availableBytes() int64 {
	totalBytes, info := machineMemory()
	if totalBytes == 0 {
		return math.MaxInt64
	}
	available := int64(*info.MemAvailableBytes)
	if l.memory.Bytes > 0 {
		available = min(available, l.memory.AvailableBytes())
	}
	return available + int64(*info.SwapFreeBytes)
}

// mayLackProcesses is false while the whole machine has no more than one task may.
func (l *Limits) mayLackProcesses() bool {
	text, _ := os.ReadFile("/proc/loadavg") // without it, no process can be counted either
	var load float64
	var running, all int
	_, err := fmt.Sscanf(string(text), "%f %f %f %d/%d", &load, &load, &load, &running, &all)
	return err == nil && all > l.budget.Share()
}

func (l *Limits) userProcesses() int {
	if l == nil {
		return 0
	}
	return l.perUser
}

// hardShare is the kernel's limit on one task. It is a little above the monitor's, which can say why it kills.
func hardShare(processes int) int {
	const shimThreads = 16
	if processes == 0 {
		return 0
	}
	return min(processes, ration.Budget{Processes: processes}.Share()+shimThreads)
}

func (l *Limits) kernelLimitBytes(memory runner.Memory) int64 {
	if !l.kernel().Memory {
		return 0
	}
	return memory.LimitBytes
}

// isPolled reports whether an attempt has a limit that the monitor must enforce.
func (l *Limits) isPolled(memory runner.Memory) bool {
	return l != nil && memory.LimitBytes > 0 && !l.kernel().Memory
}

func (l *Limits) oomScoreAdj(memory runner.Memory) int {
	if l == nil {
		return 0
	}
	return l.budget.OOMScoreAdj(memory.ReservedBytes)
}

// addGroup gives a shim a control group of its own, if there are any to give.
func (l *Limits) addGroup(pid int, limitBytes int64) (cgroup.Group, error) {
	if l == nil || l.tasks == nil {
		return "", nil
	}
	return l.tasks.Add(pid, cgroup.Limits{MemoryBytes: limitBytes, Processes: hardShare(l.budget.Processes)})
}

// judge finds a breach in an attempt that has ended: the kernel has killed it, or it passed its limit between two looks.
func (l *Limits) judge(memory runner.Memory, o *outcome, seen peaks) error {
	switch {
	case o.Killed && o.AtLimit:
		return ration.OverLimit(memory.LimitBytes, max(o.PeakBytes, memory.LimitBytes))
	case o.Killed:
		return ration.OutOfMemory(memory.ReservedBytes, max(o.MaxRSSBytes, seen.heldBytes))
	case l.isPolled(memory) && ration.HasPassed(memory.LimitBytes, o.MaxRSSBytes, seen.mappedBytes):
		return ration.OverLimit(memory.LimitBytes, o.MaxRSSBytes-seen.mappedBytes)
	}
	return nil
}
