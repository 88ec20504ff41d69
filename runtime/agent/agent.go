// Package agent runs a gateway's tasks on another machine. It only dials out.
package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/machine"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/runner/process"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// Config sets up an agent. Start from Defaults.
type Config struct {
	DataDir string
	// Join is a token from the gateway. It is needed until the agent has joined, and then
	// only to join again with another.
	Join string
	// Addresses, if set, take the place of those in the token.
	Addresses []string
	Name      string
	// Machine is what the node says of itself. With a Speed of 0, that is measured when it joins.
	Machine machine.Description

	TaskUser   string // empty for the agent's own user
	TaskPath   string
	SecretsDir string // default: in the data folder
	CacheBytes int64  // of workflows' own files, kept for later workflows
	Heartbeat  time.Duration
	// MonitorEvery is the interval at which running tasks are sampled.
	MonitorEvery time.Duration
	// Grace is the time that running tasks get to finish when the agent is stopped.
	Grace time.Duration
	Log   *slog.Logger
}

// Defaults returns the settings for this machine.
func Defaults() Config {
	c := Config{
		TaskPath: runner.SystemPath, CacheBytes: 2 << 30, Heartbeat: 2 * time.Second, MonitorEvery: time.Second,
		Grace: 10 * time.Second, Log: slog.New(slog.DiscardHandler),
	}
	c.Machine = machine.Describe()
	c.Machine.Speed = 0
	return c
}

// MeasureSpeed returns the speed that this machine would join with.
func MeasureSpeed() float64 { return machine.Speed() }

// FindBash returns the bash that would run scripts, given the tasks' PATH.
func FindBash(taskPath string) (string, error) { return process.FindBash(taskPath) }

type agent struct {
	Config
	dir        *datadir.Dir
	exec       *runner.Runner
	credential *wire.Credential
	session    string
	conn       *nats.Conn
	bulk       bulkLink
	files      files

	listening, leaving atomic.Bool
	ordered            atomic.Bool // since the last sweep
	reconnected        chan struct{}
	// lifetime ends when orders are to be stopped, and talking when the last have been answered.
	lifetime, talking context.Context
	orders            sync.WaitGroup

	mu   sync.Mutex
	busy map[string]context.CancelCauseFunc // by key
	load loadMeter
}

var errStopping = errors.New("the agent stopped while it ran")

// Run joins if need be, and then works until ctx ends. It keeps trying while the gateway is out of reach.
func Run(ctx context.Context, c Config) error {
	return with(ctx, c, func(a *agent) (err error) {
		if a.conn, err = a.connect(); err != nil {
			return err
		}
		defer a.conn.Close()
		defer a.bulk.close()
		a.work(ctx)
		return nil
	})
}

// Join is Run, but stops once the node has its credential.
func Join(ctx context.Context, c Config) error {
	return cmp.Or(with(ctx, c, func(*agent) error { return nil }), context.Cause(ctx))
}

func with(ctx context.Context, c Config, use func(*agent) error) (err error) {
	a := &agent{Config: c, session: rand.Text()[:12], busy: map[string]context.CancelCauseFunc{}, reconnected: make(chan struct{}, 1)}
	a.exec = &runner.Runner{Driver: &process.Driver{SampleEvery: c.MonitorEvery}, Path: c.TaskPath}
	if a.exec.User, err = runner.LookUpUser(c.TaskUser); err != nil {
		return err
	}
	if a.dir, err = datadir.Open(c.DataDir, a.exec.User); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.dir.Close()) }()
	a.exec.WorkDir, a.files = a.dir.Work, files{root: a.dir.Files(), cache: cache{dir: filepath.Join(a.dir.State(), "cached")}}
	a.exec.SecretsDir = cmp.Or(c.SecretsDir, a.dir.Secrets())
	a.clearUp()
	if err := a.enrol(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	return use(a)
}

func (a *agent) work(ctx context.Context) {
	var background sync.WaitGroup
	lifetime, stopOrders := context.WithCancelCause(context.Background())
	talking, stopTalking := context.WithCancel(context.Background())
	a.lifetime, a.talking = lifetime, talking
	for _, job := range []func(){a.listen, a.beat, a.sweep} {
		background.Go(job)
	}
	<-ctx.Done()
	a.Log.Info("stopping")
	a.mu.Lock()
	a.leaving.Store(true)
	a.mu.Unlock()
	a.announce()
	const lastWords = 4 * time.Second // for tasks to die, and their answers to be sent
	stopping := time.AfterFunc(a.Grace, func() { stopOrders(errStopping) })
	silence := time.AfterFunc(a.Grace+lastWords, stopTalking)
	a.orders.Wait()
	_, _ = stopping.Stop(), silence.Stop()
	stopOrders(errStopping)
	stopTalking()
	background.Wait()
	_ = a.conn.FlushTimeout(time.Second) // otherwise the gateway notices the silence
}

func (a *agent) beat() {
	for a.pause(a.Heartbeat) {
		a.announce()
	}
}

// pause reports whether the agent is still talking after some time.
func (a *agent) pause(d time.Duration) bool { return pause(a.talking, d) }

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// announce holds the lock while it sends, so that heartbeats go out in the order in which they were made.
func (a *agent) announce() {
	subject := wire.PresenceSubject(a.credential.ID)
	a.mu.Lock()
	defer a.mu.Unlock()
	presence := &wire.Presence{
		Version: wire.Version, Session: a.session, EveryS: a.Heartbeat.Seconds(), Listening: a.listening.Load(), Leaving: a.leaving.Load(),
		ForeignCores: a.load.foreignCores(), Busy: slices.Collect(maps.Keys(a.busy)), Machine: a.Machine,
	}
	_ = a.conn.Publish(subject, wire.Seal(a.credential.Secret, subject, presence)) // another follows
}
