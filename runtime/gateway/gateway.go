// Package gateway runs workflows for real. It drives the scheduler with the events
// of actual processes and nodes, and records each step before anything depends on it.
//
// One lock guards the scheduler. Nothing waits for a disk or a process while
// holding it: records are queued, and attempts run in goroutines of their own.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/journal"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/hub"
	"github.com/verge-runtime/verge/runtime/internal/notify"
	"github.com/verge-runtime/verge/runtime/internal/published"
	"github.com/verge-runtime/verge/runtime/internal/retention"
	"github.com/verge-runtime/verge/runtime/internal/rollout"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/runner/process"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/trend"
	"github.com/verge-runtime/verge/runtime/internal/trigger"
)

// Gateway is an open data folder and the work in it. It is safe for concurrent use.
type Gateway struct {
	Schedules *trigger.Schedules
	Rollout   *rollout.Rollout
	Trend     *trend.Trend

	config         Config
	folder         folder
	store          *store.Store
	exec           *runner.Runner
	own            *runner.Runner // for the operator's own commands
	metrics        *metrics
	began          time.Time
	earlierUptimeS float64                         // summed over the runs before this one
	cluster        atomic.Pointer[cluster.Cluster] // as the scheduler has it

	hub           *hub.Hub
	tokens        sync.Map // store.JoinToken, by id
	expectsAgents bool
	watching      sync.Once
	inbound       lanes
	uplink        [2]*lane // down, then up
	edgeParts     *lane

	release   *time.Timer
	parsing   sync.Mutex
	retention *retention.Sweeper
	published *published.Folders
	notifier  *notify.Notifier
	estimates *estimator.Planner

	historySeq int64 // of the last row written; the store's writer owns it

	// lifetime ends when running tasks are to be stopped, and background work with them.
	lifetime   context.Context
	end        context.CancelCauseFunc
	attempts   sync.WaitGroup
	background sync.WaitGroup

	mu              sync.Mutex
	sched           *journal.Scheduler
	file            *cluster.Cluster
	nodes, sleepers []*node
	named, byID     map[string]*node
	readied         chan struct{} // closed when any node becomes ready
	spending        spending
	explanations    explanations
	flown           int64               // counts transfers
	decisions       []policies.Identity // of the step under way
	submissions     map[string]*submission
	scheduled       map[*sched.Workflow]*submission
	recovered       []*submission // until Start
	queuedTasks     int
	draining        bool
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
	g := &Gateway{
		config: config, began: time.Now(), submissions: map[string]*submission{}, scheduled: map[*sched.Workflow]*submission{},
		named: map[string]*node{}, byID: map[string]*node{}, readied: make(chan struct{}),
		inbound: newLanes(), uplink: [2]*lane{{free: partsInFlight}, {free: partsInFlight}}, edgeParts: &lane{free: 2 * partsInFlight},
	}
	g.lifetime, g.end = context.WithCancelCause(context.Background())
	g.metrics = newMetrics(g)
	g.Trend = trend.New(g.now, g.energyJ)
	g.cluster.Store(&cluster.Cluster{})
	g.sched = journal.New((*slotPolicy)(g), uint64(g.began.UnixNano()), config.Journal)
	g.release = time.AfterFunc(time.Hour, g.releaseMemory)
	g.exec = &runner.Runner{Driver: &process.Driver{SampleEvery: config.MonitorEvery}, Path: config.TaskPath, Volatile: config.Volatile}
	if g.exec.User, err = runner.LookUpUser(config.TaskUser); err != nil {
		return nil, err
	}
	if g.folder.Dir, err = datadir.Open(config.DataDir, g.exec.User); err != nil {
		return nil, err
	}
	g.exec.SecretsDir = cmp.Or(config.SecretsDir, g.folder.Secrets())
	g.exec.WorkDir, g.own = g.folder.Work, &runner.Runner{Driver: &process.Driver{}, WorkDir: g.folder.Work, Path: config.TaskPath, Volatile: true}
	if g.store, err = store.Open(g.folder.database(), config.Volatile, config.Log); err != nil {
		return nil, errors.Join(err, g.folder.Close())
	}
	g.notifier = notify.New(g.store, g.runHook, config.Log)
	for _, start := range []func() error{g.loadNodes, g.startEstimator, g.loadRetention, g.loadSpending, g.loadSchedules, g.recover} {
		if err := start(); err != nil {
			return nil, errors.Join(err, g.Close(0))
		}
	}
	return g, nil
}

// Start goes on with the unfinished work. Call it once, before anything is submitted.
func (g *Gateway) Start() (err error) {
	g.resume()
	g.background.Go(func() { g.retention.Run(g.lifetime) })
	g.background.Go(func() { g.published.Run(g.lifetime) })
	for _, job := range []func(){func() { g.Schedules.Run(g.lifetime) }, func() { g.notifier.Run(g.lifetime) }, func() { g.Rollout.Bundles.Poll(g.lifetime) }, func() { g.Trend.Run(g.lifetime) }} {
		g.background.Go(job)
	}
	if g.expectsAgents {
		_, err = g.startHub()
	}
	return err
}

// now is the scheduler's clock. It is monotonic, so the wall clock may jump.
func (g *Gateway) now() float64 { return time.Since(g.began).Seconds() }

// energyJ is what all nodes have used so far, by the model.
func (g *Gateway) energyJ() (total float64) {
	for _, n := range g.Nodes().Nodes {
		total += n.EnergyJ
	}
	return total
}

// StateDir is a folder that only the gateway's own user can enter.
func (g *Gateway) StateDir() string { return g.folder.State() }

var errInterrupted = errors.New("the gateway stopped while it ran")

// Close starts no more tasks, gives the running ones some time, and stops the rest.
// The next Open takes those up again. Tasks on agents run on, for it to adopt.
func (g *Gateway) Close(grace time.Duration) error {
	g.mu.Lock()
	if g.draining = true; g.spending.day != "" {
		g.countSpending(g.now(), true)
	}
	g.mu.Unlock()
	timer := time.AfterFunc(grace, func() { g.end(errInterrupted) })
	g.attempts.Wait()
	timer.Stop()
	g.end(errInterrupted)
	if g.hub != nil {
		g.hub.Close()
	}
	g.background.Wait()
	var rolloutErr error
	if g.Rollout != nil {
		g.estimates.Close()
		g.checkpoint(true)
		rolloutErr = g.Rollout.Close()
	}
	if err := errors.Join(rolloutErr, g.store.Close(), g.folder.Close()); err != nil {
		return fmt.Errorf("closing the gateway: %w", err)
	}
	return nil
}

// secondsSince is never negative, though the wall clock may have gone back.
func secondsSince(t time.Time) float64 { return max(time.Since(t).Seconds(), 0) }

func (g *Gateway) log() *slog.Logger { return g.config.Log }
