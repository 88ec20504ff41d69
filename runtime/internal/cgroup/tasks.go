package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// The two groups into which a delegated one is divided.
const (
	serviceName = "service"
	tasksName   = "tasks"
)

// Controllers says which limits the kernel enforces.
type Controllers struct{ Memory, Pids bool }

// Limits bounds a group. A 0 sets no bound.
type Limits struct {
	MemoryBytes int64
	Processes   int // threads count too
}

// Tasks is the group that holds all of a service's tasks, beside one for the service itself.
type Tasks struct {
	Controllers
	group Group
}

// Offered returns the controllers that a service of this machine gets when its group is delegated.
func Offered() Controllers { return Group(Mount).controllers() }

func (g Group) controllers() Controllers {
	names := g.fields("cgroup.controllers")
	return Controllers{Memory: slices.Contains(names, "memory"), Pids: slices.Contains(names, "pids")}
}

// Divide moves this process to a group within its own, and makes one for tasks beside that. It returns
// nil unless this process is alone in a version 2 group that it may write to, as under systemd's Delegate=yes.
func (o Own) Divide(limits Limits) *Tasks {
	own := o.pids
	self := strconv.Itoa(os.Getpid())
	tasks := &Tasks{own.controllers(), own.child(tasksName)}
	if tasks.Controllers == (Controllers{}) || !slices.Equal(own.fields("cgroup.procs"), []string{self}) {
		return nil
	}
	service := own.child(serviceName)
	if service.make() != nil || service.set("cgroup.procs", self) != nil || tasks.group.make() != nil {
		return nil
	}
	if errors.Join(tasks.handDown(own), tasks.handDown(tasks.group), tasks.limit(tasks.group, limits)) != nil {
		return nil
	}
	_ = own.set("cgroup.subtree_control", "+cpu") // where there is one, the service gets as much of a busy processor as all its tasks together
	return tasks
}

func (t *Tasks) handDown(from Group) (err error) {
	if t.Memory {
		err = from.set("cgroup.subtree_control", "+memory")
	}
	if t.Pids && err == nil {
		err = from.set("cgroup.subtree_control", "+pids")
	}
	return err
}

func (t *Tasks) limit(g Group, limits Limits) (err error) {
	if t.Memory && limits.MemoryBytes > 0 {
		err = g.set("memory.max", strconv.FormatInt(limits.MemoryBytes, 10))
	}
	if t.Pids && limits.Processes > 0 && err == nil {
		err = g.set("pids.max", strconv.Itoa(limits.Processes))
	}
	return err
}

// Add puts a process in a new group among the tasks. If the kernel kills any of that group for memory, it kills all.
func (t *Tasks) Add(pid int, limits Limits) (Group, error) {
	g := t.group.child(strconv.Itoa(pid))
	if err := g.make(); err != nil {
		return "", err
	}
	err := t.limit(g, limits)
	if t.Memory {
		err = errors.Join(err, g.set("memory.oom.group", "1"))
	}
	if limits.MemoryBytes > 0 {
		_ = g.set("memory.swap.max", "0") // a kernel that does not count swap lacks it
	}
	return g, errors.Join(err, g.set("cgroup.procs", strconv.Itoa(pid)))
}

// OutOfMemory is what the kernel has done to a group for lack of memory.
type OutOfMemory struct {
	Killed    bool
	AtLimit   bool  // its own, and not that of a group above it or of the machine
	PeakBytes int64 // 0 before Linux 5.19
}

// Remove deletes a group whose processes have gone, and says whether that was for lack of memory.
func (g Group) Remove() OutOfMemory {
	events := g.table("memory.events")
	found := OutOfMemory{Killed: events["oom_kill"] > 0, AtLimit: events["oom"] > 0, PeakBytes: g.number("memory.peak")}
	_ = os.Remove(string(g)) // one that is left goes with the service's
	return found
}

// KillAfter has the kernel kill all in the group after a while, unless the group has been removed by then.
// Before Linux 5.14 it does nothing.
func (g Group) KillAfter(delay time.Duration) {
	file, err := os.OpenFile(filepath.Join(string(g), "cgroup.kill"), os.O_WRONLY, 0) // now, as a later group may take its name
	if err != nil {
		return
	}
	time.AfterFunc(delay, func() {
		_, _ = file.WriteString("1") // it fails if the group has gone
		_ = file.Close()
	})
}

func (g Group) child(name string) Group { return Group(filepath.Join(string(g), name)) }

func (g Group) make() error {
	if err := os.Mkdir(string(g), 0o755); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (g Group) set(file, value string) error {
	return os.WriteFile(filepath.Join(string(g), file), []byte(value), 0o644)
}
