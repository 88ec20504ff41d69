package gateway

import (
	"crypto/sha256"
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/executor"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

const maxSchedules = 1000

// schedules has a lock of its own, which is held across writes to the disk.
type schedules struct {
	sync.Mutex
	byName  map[string]*schedule
	changed chan struct{}
}

type schedule struct {
	store.Schedule
	*layout                    // of the workflow as it was applied, and its files
	digests map[string]*digest // by the file's name
}

func (g *Gateway) newSchedule(stored store.Schedule, spec *workflow.Workflow) *schedule {
	c := &schedule{stored, newLayout(spec, filepath.Join(g.folder.schedules(), stored.FolderID)), map[string]*digest{}}
	for _, f := range spec.Files {
		if f.IsSent() {
			c.digests[f.Name] = &digest{}
		}
	}
	return c
}

func (g *Gateway) loadSchedules() error {
	all, err := g.store.Schedules()
	if err != nil {
		return err
	}
	g.schedules.byName, g.schedules.changed = map[string]*schedule{}, make(chan struct{}, 1)
	for _, stored := range all {
		spec, err := Parse("schedule "+stored.Name, stored.Text)
		if err != nil {
			return err
		}
		spec.Name = stored.Name
		g.schedules.byName[stored.Name] = g.newSchedule(stored, spec)
	}
	for _, id := range datadir.List(g.folder.schedules()) {
		if !slices.ContainsFunc(all, func(c store.Schedule) bool { return c.FolderID == id }) {
			executor.RemoveAll(filepath.Join(g.folder.schedules(), id))
		}
	}
	return nil
}

// ApplySchedule keeps a workflow that has a schedule, in place of any of its name.
func (g *Gateway) ApplySchedule(r Request) (api.Schedule, error) {
	spec, _, _, err := g.vet(r)
	if err != nil {
		return api.Schedule{}, err
	} else if spec.Schedule == nil {
		return api.Schedule{}, api.Errorf(http.StatusBadRequest, "%s: it has no schedule; add one such as schedule: \"*/5 * * * *\", or submit it", r.Source)
	}
	c := g.newSchedule(store.Schedule{Name: spec.Name, FolderID: datadir.NewID(), Definition: store.Definition{Text: r.Text, Params: r.Params}}, spec)
	if err = os.MkdirAll(c.dir, 0o700); err == nil {
		err = g.receive(c.layout, r, sha256.New(), true)
	}
	if err == nil {
		err = errors.Join(durable.SyncTree(c.dir), durable.Sync(g.folder.schedules()), durable.Sync(g.folder.State()))
	}
	g.schedules.Lock()
	defer g.schedules.Unlock()
	old, now := g.schedules.byName[c.Name], g.config.Clock()
	if c.Through = now; old != nil {
		g.startDue(old, now)
		c.ScheduleState = old.countPause(now)
		c.Through = later(c.Through, now)
	} else if len(g.schedules.byName) >= maxSchedules {
		err = api.Errorf(http.StatusTooManyRequests, "the gateway is at its limit of %d schedules", maxSchedules)
	}
	if err == nil {
		err = g.store.Try(func(tx *store.Tx) error { return tx.SaveSchedule(&c.Schedule) })
	}
	if err != nil {
		executor.RemoveAll(c.dir)
		return api.Schedule{}, asDiskFull(err)
	}
	if g.schedules.byName[c.Name] = c; old != nil {
		executor.RemoveAll(old.dir) // its runs have links of their own
	}
	signal(g.schedules.changed)
	g.log().Info("schedule applied", "name", c.Name)
	return c.status(now), nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (c *schedule) status(now time.Time) api.Schedule {
	times := c.spec.Schedule
	status := api.Schedule{Name: c.Name, Cron: times.Cron, TimeZone: times.Zone.String(), Paused: c.Paused, Tally: c.Tally}
	if !c.Paused {
		status.NextAt = times.Next(later(c.Through, now))
	}
	return status
}

// Schedules lists them.
func (g *Gateway) Schedules() (api.Schedules, error) {
	g.schedules.Lock()
	defer g.schedules.Unlock()
	list := api.Schedules{Schedules: []api.Schedule{}}
	for _, name := range slices.Sorted(maps.Keys(g.schedules.byName)) {
		list.Schedules = append(list.Schedules, g.schedules.byName[name].status(g.config.Clock()))
	}
	return list, nil
}

func (g *Gateway) changeSchedule(name string, change func(c *schedule, now time.Time) error) (api.Schedule, error) {
	g.schedules.Lock()
	defer g.schedules.Unlock()
	c, now := g.schedules.byName[name], g.config.Clock()
	if c == nil {
		return api.Schedule{}, api.Errorf(http.StatusNotFound, "there is no schedule %q", name)
	}
	g.startDue(c, now)
	err := change(c, now)
	signal(g.schedules.changed)
	return c.status(now), asDiskFull(err)
}

// PauseSchedule starts no more of its runs, or with false goes on from the next that is due.
func (g *Gateway) PauseSchedule(name string, paused bool) (api.Schedule, error) {
	return g.changeSchedule(name, func(c *schedule, now time.Time) error {
		state := c.countPause(now)
		state.Paused = paused
		return g.saveState(c, state, store.NoChange)
	})
}

// countPause returns the state with the runs that a pause has missed so far.
func (c *schedule) countPause(now time.Time) store.ScheduleState {
	if !c.Paused {
		return c.ScheduleState
	}
	return c.passOver(c.ScheduleState, now, "the schedule was paused")
}

func (g *Gateway) saveState(c *schedule, state store.ScheduleState, also store.Change) error {
	err := g.store.Try(func(tx *store.Tx) error { return errors.Join(tx.SaveScheduleState(c.Name, &state), also(tx)) })
	if err == nil {
		c.ScheduleState = state
	}
	return err
}

// DeleteSchedule leaves its runs to finish.
func (g *Gateway) DeleteSchedule(name string) (api.Schedule, error) {
	return g.changeSchedule(name, func(c *schedule, _ time.Time) error {
		err := g.store.Try(func(tx *store.Tx) error { return tx.DeleteSchedule(name) })
		if err == nil {
			c.Paused = true
			delete(g.schedules.byName, name)
			executor.RemoveAll(c.dir)
		}
		return err
	})
}
