package gateway

import (
	"crypto/sha256"
	"errors"

	"github.com/verge-runtime/verge/core/timetable"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/layout"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/trigger"
)

func (g *Gateway) loadSchedules() (err error) {
	g.Schedules, err = trigger.Open(trigger.Config{
		Store: g.store, Dir: g.folder.schedules(), Clock: g.config.Clock, Start: g.startRun, Noticed: g.notifier.Wake, Log: g.log(),
	})
	return err
}

// ApplySchedule keeps a workflow that has a schedule, in place of any of its name.
func (g *Gateway) ApplySchedule(r Request) (api.Schedule, error) {
	spec, _, _, err := g.vet(r)
	if err != nil {
		return api.Schedule{}, err
	} else if spec.Schedule == nil {
		return api.Schedule{}, refusal.Invalid.Errorf("%s: it has no schedule; add one such as schedule: \"*/5 * * * *\", or submit it", r.Source)
	}
	return g.Schedules.Apply(spec, store.Definition{Text: r.Text, Params: r.Params}, func(l *layout.Layout) error { return g.receive(l, r, sha256.New(), true) })
}

func (g *Gateway) runsOf(name string) (unfinished int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range g.submissions {
		if s.Name == name && !s.ScheduledAt.IsZero() {
			unfinished++
		}
	}
	return unfinished
}

func (g *Gateway) startRun(run *trigger.Run) error {
	applied := run.Files.Spec
	if g.runsOf(applied.Name) >= applied.Schedule.MaxRunning {
		return errors.New(timetable.Overlapped)
	}
	s, err := g.prepareSubmission(run.ID, Request{Source: applied.Name, Text: run.Text, Params: run.Params, Key: run.Key, stored: true})
	if err != nil {
		return err
	}
	s.ScheduledAt, s.readFrom = run.Due, run.ReadFrom
	return g.admit(s, func() error { return s.LinkSent(run.Files) }, run.Advance)
}
