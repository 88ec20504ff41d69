// Package gateway runs workflows for real. It drives the scheduler with the events
// of actual processes, and records each step before anything depends on it.
//
// One lock guards the scheduler. Nothing waits for a disk or a process while
// holding it: records are queued, and attempts run in goroutines of their own.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/executor"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// Gateway is an open data folder and the work in it. It is safe for concurrent use.
type Gateway struct {
	config  Config
	folder  *folder
	store   *store.Store
	exec    *executor.Executor
	metrics *metrics
	began   time.Time
	local   *cluster.Cluster // the nodes that can run tasks
	offline []int            // the others

	slot      policies.Slot
	swapping  sync.Mutex   // one change of policy at a time
	active    store.Policy // guarded by swapping
	release   *time.Timer
	parsing   sync.Mutex
	retention retention
	estimates estimates

	// lifetime ends when running tasks are to be stopped, and background work with them.
	lifetime   context.Context
	end        context.CancelCauseFunc
	attempts   sync.WaitGroup
	background sync.WaitGroup

	mu          sync.Mutex
	sched       *sched.Scheduler
	decisions   []policies.Identity // of the step under way
	submissions map[string]*submission
	scheduled   map[*sched.Workflow]*submission
	recovered   []*submission // until Start
	queuedTasks int
	draining    bool
}

// Compiling a policy or running a large workflow leaves tens of megabytes of garbage,
// which an idle process would keep for minutes. They are given back this long after
// the last swap, or the last workflow.
const releaseAfter = time.Second

func (g *Gateway) releaseMemory() {
	for range 2 { // the scheduler holds its last two steps, and pools last two collections
		g.event(func(float64) {})
		debug.FreeOSMemory()
	}
}

// Open takes a data folder and reads the work that it holds. No task runs until Start.
func Open(config Config) (_ *Gateway, err error) {
	g := &Gateway{config: config, began: time.Now(), submissions: map[string]*submission{}, scheduled: map[*sched.Workflow]*submission{}}
	g.lifetime, g.end = context.WithCancelCause(context.Background())
	g.metrics = newMetrics(g)
	if err := g.useCluster(config.Cluster); err != nil {
		return nil, err
	}
	g.release = time.AfterFunc(releaseAfter, g.releaseMemory)
	g.exec = &executor.Executor{Path: config.TaskPath, SampleEvery: config.MonitorEvery}
	if config.TaskUser != "" {
		if g.exec.User, err = executor.LookUpUser(config.TaskUser); err != nil {
			return nil, err
		}
	}
	if g.folder, err = openFolder(config.DataDir, g.exec.User); err != nil {
		return nil, err
	}
	g.exec.WorkDir = g.folder.work
	if g.store, err = store.Open(g.folder.database(), config.Volatile, config.Log); err != nil {
		return nil, errors.Join(err, g.folder.close())
	}
	for _, start := range []func() error{g.startPolicy, g.startEstimator, g.loadRetention, g.recover} {
		if err := start(); err != nil {
			return nil, errors.Join(err, g.Close(0))
		}
	}
	return g, nil
}

// Start goes on with the unfinished work. Call it once, before anything is submitted.
func (g *Gateway) Start() {
	g.resume()
	g.background.Go(g.retain)
}

func (g *Gateway) useCluster(c *cluster.Cluster) error {
	local := *c
	local.Nodes = slices.DeleteFunc(slices.Clone(c.Nodes), func(n cluster.Node) bool { return !n.Local })
	if len(local.Nodes) == 0 {
		return errors.New("the cluster has no node that can run tasks: mark this machine's with local: true")
	}
	g.local, g.sched = &local, sched.New(c, (*slotPolicy)(g), uint64(g.began.UnixNano()))
	for i := range c.Nodes {
		if !c.Nodes[i].Local {
			g.offline = append(g.offline, i)
			g.sched.SetAvailable(0, i, false)
		}
	}
	return nil
}

// now is the scheduler's clock. It is monotonic, so the wall clock may jump.
func (g *Gateway) now() float64 { return time.Since(g.began).Seconds() }

// StateDir is a folder that only the gateway's own user can enter.
func (g *Gateway) StateDir() string { return g.folder.state() }

var errInterrupted = errors.New("the gateway stopped while it ran")

// Close starts no more tasks, gives the running ones some time, and stops the rest.
// The next Open takes those up again.
func (g *Gateway) Close(grace time.Duration) error {
	g.mu.Lock()
	g.draining = true
	g.mu.Unlock()
	timer := time.AfterFunc(grace, func() { g.end(errInterrupted) })
	g.attempts.Wait()
	timer.Stop()
	g.end(errInterrupted)
	g.background.Wait()
	g.closeEstimator()
	g.swapping.Lock()
	defer g.swapping.Unlock()
	if err := errors.Join(g.store.Close(), g.slot.Swap(nil), g.folder.close()); err != nil {
		return fmt.Errorf("closing the gateway: %w", err)
	}
	return nil
}

// Nodes returns the state of each node.
func (g *Gateway) Nodes() api.Nodes {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, nodes := g.now(), make([]api.Node, len(g.config.Cluster.Nodes))
	for i, n := range g.config.Cluster.Nodes {
		s := g.sched.Status(now, i)
		nodes[i] = api.Node{
			Name: n.Name, Tier: n.Tier.String(), State: "awake", Cores: n.Cores,
			RunningCores: s.RunningCores, RunningTasks: s.Running, WaitingTasks: s.Waiting, EnergyJ: s.EnergyJoules,
		}
		if !n.Local {
			nodes[i].State, nodes[i].EnergyJ = "offline", 0
		} else if s.Asleep {
			nodes[i].State = "asleep"
		}
	}
	return api.Nodes{Nodes: nodes}
}

func (g *Gateway) log() *slog.Logger { return g.config.Log }
