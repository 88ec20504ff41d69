package executor

import (
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// guardProcess makes orphaned descendants this process's to reap, and hides its
// environment and memory from tasks that run as the same user.
func guardProcess() error {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // an emulator may refuse; orphans are then found by their marker
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, start times still tell processes apart
	return strings.TrimSpace(string(id))
})

var proc = sync.OnceValues(procfs.NewDefaultFS)

// identify leaves the start time at 0 if the process has already gone.
func identify(pid int) Process {
	p := Process{PID: pid, BootID: bootID()}
	if fs, err := proc(); err == nil {
		if found, err := fs.Proc(pid); err == nil {
			stat, _ := found.Stat()
			p.StartTicks = stat.Starttime
		}
	}
	return p
}

// findTree lists the live processes of an attempt: those in its shell's session,
// those that carry its marker, those known from before, and all their descendants.
func findTree(shell Process, marker string, known []Process) (tree []Process) {
	all, _ := procfs.AllProcs()
	var stats []procfs.ProcStat
	marked, reused := map[int]bool{}, false
	for _, p := range all {
		stat, err := p.Stat()
		if err != nil || stat.Starttime < shell.StartTicks || stat.PID == os.Getpid() {
			continue
		}
		reused = reused || stat.PID == shell.PID && stat.Starttime != shell.StartTicks
		if stat.State != "Z" || stat.NumThreads > 1 {
			env, _ := p.Environ() // unreadable means another user's
			stats, marked[stat.PID] = append(stats, stat), slices.Contains(env, marker)
		}
	}
	childrenOf := map[int][]Process{}
	for _, stat := range stats {
		p := Process{stat.PID, stat.Starttime, shell.BootID}
		if stat.Session == shell.PID && !reused || marked[p.PID] || slices.Contains(known, p) {
			tree = append(tree, p)
		} else {
			childrenOf[stat.PPID] = append(childrenOf[stat.PPID], p)
		}
	}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, childrenOf[tree[i].PID]...)
	}
	return tree
}
