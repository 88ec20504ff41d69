package process

import (
	"os"

	"github.com/prometheus/procfs"
)

// member is a process of an attempt.
type member struct {
	procfs.Proc
	stat procfs.ProcStat
}

// census sorts the machine's processes by the child of this program from which they descend.
// It looks at a stranger only once. Where there is no /proc, it finds nothing.
type census struct {
	rootOf map[int]int // by process; 0 for a stranger
}

// take returns the members of some trees, in the order of those. A shim is no member.
func (c *census) take(roots []identity) [][]member {
	all, _ := procfs.AllProcs()
	c.sort(all)
	places := make(map[int]int, len(roots))
	for i, root := range roots {
		places[root.PID] = i
	}
	trees := make([][]member, len(roots))
	for _, p := range all {
		i, isWanted := places[c.rootOf[p.PID]]
		if !isWanted || roots[i].IsShim && p.PID == roots[i].PID {
			continue
		}
		stat, err := p.Stat()
		if err == nil {
			trees[i] = append(trees[i], member{p, stat})
		}
	}
	return trees
}

func (c *census) sort(all procfs.Procs) {
	parents := map[int]int{} // of those that are new
	for _, p := range all {
		if _, isKnown := c.rootOf[p.PID]; isKnown {
			continue
		}
		stat, err := p.Stat()
		if err == nil {
			parents[p.PID] = stat.PPID
		}
	}
	rootOf := make(map[int]int, len(all))
	self := os.Getpid()
	for _, p := range all {
		root, isSure := c.trace(p.PID, parents, self)
		if isSure {
			rootOf[p.PID] = root
		}
	}
	c.rootOf = rootOf
}

// trace is unsure of a process whose ancestor has ended in the middle of the census.
func (c *census) trace(pid int, parents map[int]int, self int) (root int, isSure bool) {
	for range len(parents) + 1 {
		if root, isKnown := c.rootOf[pid]; isKnown {
			return root, true
		}
		parent, isListed := parents[pid]
		switch {
		case !isListed:
			return 0, false
		case parent == self:
			return pid, true
		case parent == 0:
			return 0, true
		}
		pid = parent
	}
	return 0, false
}
