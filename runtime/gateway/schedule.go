package gateway

import (
	"crypto/sha256"
	"errors"

	"github.com/verge-runtime/verge/core/timetable"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/dispatch"
	"github.com/verge-runtime/verge/runtime/internal/layout"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/trigger"
)

// ApplySchedule keeps a workflow that has a schedule, in place of any of its name.
func (a *Admission) ApplySchedule(r Request) (api.Schedule, error) {
	p, err := a.validate(&r)
	if err != nil {
		return api.Schedule{}, err
	}
	if p.written.Schedule == nil {
		return api.Schedule{}, refusal.Invalid.Errorf("%s: it has no schedule; add one such as schedule: \"*/5 * * * *\", or submit it", r.Source)
	}
	receive := func(files *layout.Layout) error { return a.receive(files, r, sha256.New(), true) }
	return a.g.Schedules.Apply(p.written, store.Definition{Text: r.Text, Params: r.Params}, receive)
}

func (a *Admission) startRun(run *trigger.Run) error {
	applied := run.Files.Spec
	var overlaps bool
	a.g.loop.do(func(d *dispatch.Dispatcher) { overlaps = d.Overlaps(applied) })
	if overlaps {
		return errors.New(timetable.Overlapped)
	}
	r := &Request{Source: applied.Name, Text: run.Text, Params: run.Params, Key: run.Key}
	p, err := a.plan(r, formats.ParseStoredWorkflow)
	if err != nil {
		return err
	}
	s := a.newSubmission(run.ID, r, p)
	s.ScheduledAt = run.Due
	return a.admit(s, func() error {
		if err := s.files.LinkSent(run.Files); err != nil {
			return err
		}
		return a.linkPublished(s, run.Due, run.ReadFrom)
	}, run.Advance)
}
