package process

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// census sorts the machine's processes into attempts. It looks at a stranger only once.
type census struct {
	shellOf map[int]int // by process; 0 for a stranger
}

// read adds each live process to the reading of its attempt's shell, if that is not nil.
// A process belongs to a shell by its session, or else by its parent.
func (c *census) read(shells map[int]*reading) {
	all, _ := procfs.AllProcs()
	slices.SortFunc(all, func(a, b procfs.Proc) int { return a.PID - b.PID }) // parents first, until ids wrap
	shellOf := make(map[int]int, len(all))
	for _, p := range all {
		shell, known := c.shellOf[p.PID]
		if _, isShell := shells[p.PID]; isShell {
			shell = p.PID
		}
		shellOf[p.PID] = shell
		if known && shells[shell] == nil {
			continue
		}
		stat, err := p.Stat()
		if err != nil {
			continue
		}
		if _, inSession := shells[stat.Session]; inSession {
			shell = stat.Session
		} else if !known {
			shell = max(shellOf[stat.PPID], c.shellOf[stat.PPID])
		}
		shellOf[p.PID] = shell
		if shells[shell] != nil {
			shells[shell].addProcess(p, &stat)
		}
	}
	c.shellOf = shellOf
}

// addProcess counts a process, with the children that it has waited for.
func (r *reading) addProcess(p procfs.Proc, stat *procfs.ProcStat) {
	const ticksPerS = 100
	one := reading{
		userS: float64(int(stat.UTime)+stat.CUTime) / ticksPerS, systemS: float64(int(stat.STime)+stat.CSTime) / ticksPerS,
		ioWaitS: float64(stat.DelayAcctBlkIOTicks) / ticksPerS,
	}
	if stat.State != "Z" {
		one[procs] = 1
		one[threads] = float64(stat.NumThreads)
		one[rssMB] = float64(stat.ResidentMemory()) / 1e6
		one[vmMB] = float64(stat.VirtualMemory()) / 1e6
	}
	io, _ := p.IO() // zeros, if it is not ours to read
	one.addIO(&io)
	r.add(&one)
}

func (r *reading) addIO(io *procfs.ProcIO) {
	r.add(&reading{
		readChars: float64(io.RChar), writeChars: float64(io.WChar), readCalls: float64(io.SyscR), writeCalls: float64(io.SyscW),
		readBytes: float64(io.ReadBytes), writeBytes: float64(io.WriteBytes),
	})
}

// ioCounters is a process's file of I/O totals, or -1. It is opened while the process
// lives, because a zombie's belongs to root.
type ioCounters int

func openCounters(pid int) ioCounters {
	fd, _ := unix.Open("/proc/"+strconv.Itoa(pid)+"/io", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return ioCounters(fd)
}

func (fd ioCounters) close() {
	if fd >= 0 {
		_ = unix.Close(int(fd)) // it was only read
	}
}

// addTo adds the totals so far to a reading.
func (fd ioCounters) addTo(r *reading) {
	if fd < 0 {
		return
	}
	var text [256]byte
	n, _ := unix.Pread(int(fd), text[:], 0)
	var io procfs.ProcIO
	_, _ = fmt.Fscanf(strings.NewReader(string(text[:max(n, 0)])), "rchar: %d\nwchar: %d\nsyscr: %d\nsyscw: %d\nread_bytes: %d\nwrite_bytes: %d",
		&io.RChar, &io.WChar, &io.SyscR, &io.SyscW, &io.ReadBytes, &io.WriteBytes) // zeros, if it is not ours to read
	r.addIO(&io)
}
