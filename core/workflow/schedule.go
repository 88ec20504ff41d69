package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Schedule says when a workflow runs by itself.
type Schedule struct {
	Cron string
	Zone *time.Location
	// MaxRunning is how many of its runs may be unfinished; one that is due beyond that is skipped.
	MaxRunning int
	// CatchUpS is how late a run may begin, or below 0 for half the time to the next.
	CatchUpS float64

	times wallTimes
}

// NewSchedule reads a line of cron, which may begin with CRON_TZ=ZONE, in a time zone.
// With neither it is in UTC.
func NewSchedule(line, zone string) (*Schedule, error) {
	line = strings.Join(strings.Fields(line), " ")
	first, rest, _ := strings.Cut(line, " ")
	if strings.Contains(first, "TZ=") {
		if zone != "" || strings.Contains(rest, "TZ=") {
			return nil, errors.New("the time zone is given twice")
		}
		_, zone, _ = strings.Cut(first, "=")
		line = rest
	}
	location, err := time.LoadLocation(zone)
	if err != nil || zone == "Local" {
		return nil, fmt.Errorf("%q is not a time zone, such as Europe/Berlin or UTC", zone)
	}
	times, err := parseWallTimes(line)
	if err != nil {
		return nil, err
	}
	return &Schedule{Cron: line, Zone: location, MaxRunning: 1, CatchUpS: -1, times: times}, nil
}

// Next returns the first run after a time, or the zero time if there is none.
//
// A schedule that names every hour follows real time through a change of daylight saving.
// Any other follows the clock on the wall: a time that the change repeats runs once, and
// one that it skips runs at the change.
func (s *Schedule) Next(after time.Time) time.Time {
	if s.times.namesEveryHour() {
		return s.nextInRealTime(after)
	}
	wall := wallOf(after.In(s.Zone))
	for {
		wall = s.times.next(wall)
		if wall.IsZero() {
			return wall
		}
		run := s.firstShowing(wall)
		if run.After(after) {
			return run
		}
	}
}

// nextInRealTime returns the first moment after a time at which the zone's clocks show one of the schedule's times.
func (s *Schedule) nextInRealTime(after time.Time) time.Time {
	from := after.Truncate(time.Second).Add(time.Second).In(s.Zone)
	for {
		fromWall := wallOf(from)
		wall := s.times.next(fromWall.Add(-time.Second))
		if wall.IsZero() {
			return wall
		}
		run := from.Add(wall.Sub(fromWall))
		change := nextOffsetChange(from)
		if change.IsZero() || run.Before(change) {
			return run
		}
		from = change
	}
}

// firstShowing returns when the zone's clocks first show a time, or one beyond it.
func (s *Schedule) firstShowing(wall time.Time) time.Time {
	const beyondAnyOffset = 26 * time.Hour
	at := wall.Add(-beyondAnyOffset).In(s.Zone)
	for {
		ahead := wall.Sub(wallOf(at))
		if ahead <= 0 {
			return at
		}
		change := nextOffsetChange(at)
		if change.IsZero() || at.Add(ahead).Before(change) {
			return at.Add(ahead)
		}
		at = change
	}
}

// wallOf returns what a clock shows, as if that were UTC.
func wallOf(t time.Time) time.Time {
	_, offsetS := t.Zone()
	return t.UTC().Add(time.Duration(offsetS) * time.Second)
}

// nextOffsetChange returns a later time up to which t's offset from UTC holds, or the zero time if it always does.
func nextOffsetChange(t time.Time) time.Time {
	const day = 24 * time.Hour
	_, end := t.ZoneBounds()
	if end.IsZero() || end.After(t) {
		return end
	}
	// Past a zone's last listed change, Go takes every year to have 365 days. So on the last
	// day of a leap year it gives an end that has already come.
	return t.Truncate(day).Add(day)
}

// ExpiresAfterS is how long the workflow waits for a node. Due is the time of a scheduled run, or else zero.
func (w *Workflow) ExpiresAfterS(due time.Time) float64 {
	if w.ExpiresS == 0 && w.Schedule != nil && !due.IsZero() {
		return w.Schedule.HalfwayS(due)
	}
	return cmp.Or(w.ExpiresS, DefaultExpiresS)
}

// HalfwayS returns half the time from one run to the next, up to a day.
func (s *Schedule) HalfwayS(run time.Time) float64 {
	if next := s.Next(run); !next.IsZero() {
		return min(next.Sub(run).Seconds()/2, DefaultExpiresS)
	}
	return DefaultExpiresS
}
