package gateway

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/depot"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// A run is stored in the same commit that moves its schedule past it, so none can happen twice.

// keepTimetable looks at the wall clock every few seconds, since that can jump.
func (g *Gateway) keepTimetable() {
	for {
		var tick <-chan time.Time
		g.schedules.Lock()
		wait := 5 * time.Second
		for _, c := range g.schedules.byName {
			g.startDue(c, g.config.Clock())
			if next := c.spec.Schedule.Next(c.Through); !c.Paused && !next.IsZero() {
				wait = min(wait, next.Sub(g.config.Clock()))
			}
		}
		if len(g.schedules.byName) > 0 {
			tick = time.After(max(wait, 20*time.Millisecond))
		}
		g.schedules.Unlock()
		select {
		case <-g.lifetime.Done():
			return
		case <-tick:
		case <-g.schedules.changed:
		}
	}
}

const (
	// leastCatchUpS is how late a run may always begin.
	leastCatchUpS = 5
	// A leap is a gap so long that a wrong clock may have made it.
	leap       = time.Hour
	keptGaps   = 20
	wasOff     = "the gateway was off, or its clock jumped"
	mostCounts = 200_000
)

// startDue starts the latest run that is due, if it is not too late, and accounts for any before it.
func (g *Gateway) startDue(c *schedule, now time.Time) {
	times, state := c.spec.Schedule, c.ScheduleState
	if l := state.Leap; now.Before(l.Last) && !now.Before(l.First) { // the clock has come back, to runs that were never started
		state.Through, state.Missed, state.Leap = l.First.Add(-time.Second), state.Missed-l.Runs, api.Gap{}
		state.Gaps = slices.DeleteFunc(slices.Clone(state.Gaps), func(gap api.Gap) bool { return gap.Last.After(state.Through) })
		c.ScheduleState = state
	}
	due := latestRun(times, state.Through, now)
	if due.IsZero() || state.Paused {
		return
	}
	state = c.passOver(state, due.Add(-time.Second), wasOff)
	reason, catchUpS := wasOff, times.CatchUpS
	if catchUpS < 0 {
		catchUpS = times.HalfwayS(due)
	}
	if now.Sub(due).Seconds() <= max(catchUpS, leastCatchUpS) {
		err := errOverlap
		if g.runsOf(c.Name) < times.MaxRunning {
			err = g.startRun(c, state, due)
		}
		if err == nil || errors.Is(err, store.ErrClosed) {
			return
		}
		reason = err.Error()
	}
	state = c.passOver(state, due, reason)
	if notice := g.noticeMissed(c, &state); g.saveState(c, state, notice) != nil {
		c.ScheduleState = state // the disk is full, and the next commit will have it
	}
	signal(g.noticed)
}

var errOverlap = errors.New("the run before it had not ended")

// latestRun returns the last one in (after, now], or the zero time. It looks back from now, as after may be years ago.
func latestRun(times *workflow.Schedule, after, now time.Time) (latest time.Time) {
	for span := time.Second; latest.IsZero(); span *= 4 {
		from := later(after, now.Add(-span))
		for at := times.Next(from); !at.IsZero() && !at.After(now); at = times.Next(at) {
			latest = at
		}
		if from.Equal(after) || span > 10*365*24*time.Hour {
			break
		}
	}
	return latest
}

// passOver returns the state with the runs up to a time counted as missed.
func (c *schedule) passOver(state store.ScheduleState, through time.Time, reason string) store.ScheduleState {
	times := c.spec.Schedule
	gap := api.Gap{First: times.Next(state.Through), Last: latestRun(times, state.Through, through), Reason: reason}
	if state.Through = later(state.Through, through); gap.Last.IsZero() {
		return state
	}
	at := gap.First
	for ; !at.IsZero() && !at.After(gap.Last) && gap.Runs < mostCounts; at = times.Next(at) {
		gap.Runs++
	}
	if gap.Runs == mostCounts { // the rest are taken to come at the same rate
		gap.Runs = int64(mostCounts*(gap.Last.Sub(gap.First).Seconds()/at.Sub(gap.First).Seconds())+0.5) + 1
	}
	if state.Missed += gap.Runs; reason == wasOff && through.Sub(gap.First) > leap {
		state.Leap = gap
	}
	if n := len(state.Gaps); n > 0 && state.Gaps[n-1].Reason == reason && times.Next(state.Gaps[n-1].Last).Equal(gap.First) {
		gap.First, gap.Runs, state.Gaps = state.Gaps[n-1].First, gap.Runs+state.Gaps[n-1].Runs, state.Gaps[:n-1]
	}
	state.Gaps = append(slices.Clone(state.Gaps[max(len(state.Gaps)+1-keptGaps, 0):]), gap)
	return state
}

// noticeMissed tells of a gap when it begins, and not again as it grows.
func (g *Gateway) noticeMissed(c *schedule, state *store.ScheduleState) store.Change {
	n := len(state.Gaps)
	if n == 0 || state.Missed == c.Missed || len(c.Gaps) > 0 && c.Gaps[len(c.Gaps)-1].First.Equal(state.Gaps[n-1].First) {
		return store.NoChange
	}
	gap := state.Gaps[n-1]
	g.log().Warn("scheduled runs missed", "name", c.Name, "runs", gap.Runs, "from", gap.First, "reason", gap.Reason)
	return g.notice(c.spec, c.Params, "", api.RunsMissed, fmt.Sprintf("%d runs from %s on were not started: %s", gap.Runs, gap.First.Format(time.RFC3339), gap.Reason))
}

func (g *Gateway) runsOf(name string) (unfinished int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range g.submissions {
		if s.Name == name && !s.ScheduledAt.IsZero() && !s.ending {
			unfinished++
		}
	}
	return unfinished
}

func (g *Gateway) startRun(c *schedule, state store.ScheduleState, due time.Time) error {
	r := Request{Source: c.Name + ".yaml", Text: c.Text, Params: c.Params, Key: fmt.Sprintf("\x00%s\x00%d", c.Name, due.Unix())}
	s, err := g.prepareSubmission(r)
	if err != nil {
		return err
	}
	s.ScheduledAt, state.Through, state.LastID = due.UTC(), due, s.ID
	state.Started++
	notice := g.noticeMissed(c, &state)
	err = g.admit(s, func() error {
		for i, f := range s.spec.Files {
			if f.IsSent() {
				s.digests[i] = c.digests[f.Name]
				if err := depot.Link(c.stored(c.fileNamed(f.Name)), s.stored(i)); err != nil {
					return err
				}
			}
		}
		return nil
	}, func(tx *store.Tx) error {
		if err := tx.SaveScheduleState(c.Name, &state); err != nil {
			return err
		}
		return notice(tx)
	})
	if err == nil {
		c.ScheduleState = state
		signal(g.noticed)
	} else if errors.Is(err, errKeyTaken) {
		err = errors.New("it had already run, when the clock was ahead")
	}
	return err
}

func (l *layout) fileNamed(name string) int {
	return slices.IndexFunc(l.spec.Files, func(f workflow.File) bool { return f.IsSent() && f.Name == name })
}
