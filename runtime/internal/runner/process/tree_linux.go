package process

import (
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
)

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, start times still tell processes apart
	return strings.TrimSpace(string(id))
})

var proc = sync.OnceValues(procfs.NewDefaultFS)

// identify leaves the start time at 0 if the process has already gone.
func identify(pid int) identity {
	p := identity{PID: pid, BootID: bootID()}
	fs, err := proc()
	if err != nil {
		return p
	}
	found, err := fs.Proc(pid)
	if err != nil {
		return p
	}
	stat, _ := found.Stat()
	p.StartTicks = stat.Starttime
	return p
}

// findTree lists the live processes of an attempt: those in its shell's session,
// those that carry its marker, those known from before, and all their descendants.
func findTree(leader identity, marker string, known []identity) (tree []identity) {
	all, _ := procfs.AllProcs()
	var stats []procfs.ProcStat
	marked := map[int]bool{}
	reused := false
	for _, p := range all {
		stat, err := p.Stat()
		if err != nil || stat.Starttime < leader.StartTicks || stat.PID == os.Getpid() {
			continue
		}
		reused = reused || stat.PID == leader.PID && stat.Starttime != leader.StartTicks
		if stat.State != "Z" || stat.NumThreads > 1 {
			env, _ := p.Environ() // unreadable means another user's
			stats = append(stats, stat)
			marked[stat.PID] = slices.Contains(env, marker)
		}
	}
	childrenOf := map[int][]identity{}
	for _, stat := range stats {
		p := identity{stat.PID, stat.Starttime, leader.BootID}
		if stat.Session == leader.PID && !reused || marked[p.PID] || slices.Contains(known, p) {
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
