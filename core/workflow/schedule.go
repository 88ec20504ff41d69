package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule says when a workflow runs by itself.
type Schedule struct {
	Cron string
	Zone *time.Location
	// MaxRunning is how many of its runs may be unfinished; one that is due beyond that is skipped.
	MaxRunning int
	// CatchUpS is how late a run may begin, or below 0 for half the time to the next.
	CatchUpS float64

	times cron.Schedule
}

var cronParser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

var (
	everyDays = regexp.MustCompile(`^@every (\d{1,4})d$`)
	toSunday  = regexp.MustCompile(`^([1-6]|mon|tue|wed|thu|fri|sat)-(7|sun)$`)
)

// respell turns what the parser lacks into what it has: days as an interval, and Sunday at the end of the week.
func respell(line string) string {
	if m := everyDays.FindStringSubmatch(line); m != nil {
		days, _ := strconv.Atoi(m[1]) // the pattern admits only numbers
		return fmt.Sprintf("@every %dh", 24*days)
	} else if strings.HasPrefix(line, "@") {
		return line
	}
	last := strings.LastIndexByte(line, ' ') + 1
	days := strings.Split(line[last:], ",")
	for i, day := range days {
		if days[i] = toSunday.ReplaceAllString(day, "$1-6,0"); day == "7" {
			days[i] = "0"
		} else if day == "0-7" {
			days[i] = "0-6"
		}
	}
	return line[:last] + strings.Join(days, ",")
}

// NewSchedule reads a line of cron, which may begin with CRON_TZ=ZONE, in a time zone.
// With neither it is in UTC.
func NewSchedule(line, zone string) (*Schedule, error) {
	line = strings.Join(strings.Fields(line), " ")
	if first, rest, _ := strings.Cut(line, " "); strings.Contains(first, "TZ=") {
		if zone != "" {
			return nil, errors.New("the time zone is given twice")
		}
		_, zone, _ = strings.Cut(first, "=")
		line = rest
	}
	s := &Schedule{Cron: line, MaxRunning: 1, CatchUpS: -1}
	var err error
	if s.Zone, err = time.LoadLocation(zone); err != nil || zone == "Local" {
		return nil, fmt.Errorf("%q is not a time zone, such as Europe/Berlin or UTC", zone)
	}
	if strings.Contains(line, "TZ=") {
		return nil, errors.New("the time zone is given twice")
	}
	plain := respell(strings.ToLower(line))
	if s.times, err = cronParser.Parse(plain); err != nil {
		return nil, fmt.Errorf("%q is not cron syntax, such as \"30 2 * * *\" or \"@every 10s\": %w", line, err)
	}
	if every, ok := strings.CutPrefix(plain, "@every "); ok {
		if d, _ := time.ParseDuration(every); d < time.Second || d%time.Second != 0 {
			return nil, fmt.Errorf("%q: the interval must be a whole number of seconds", line)
		}
	}
	if s.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, fmt.Errorf("%q names no day that ever comes", line)
	}
	return s, nil
}

// Next returns the first run after a time, or the zero time if there is none.
//
// A schedule that names every hour follows real time through a change of daylight saving.
// Any other follows the clock on the wall: a time that the change repeats runs once, and
// one that it skips runs at the change.
func (s *Schedule) Next(after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	spec, isCron := s.times.(*cron.SpecSchedule)
	if !isCron {
		delay := s.times.(cron.ConstantDelaySchedule).Delay
		return after.Truncate(delay).Add(delay).In(s.Zone)
	} else if spec.Hour&everyHour == everyHour {
		return spec.Next(after.In(s.Zone))
	}
	for wall := wallOf(after.In(s.Zone)); ; {
		if wall = spec.Next(wall); wall.IsZero() {
			return wall
		} else if at := s.firstShowing(wall); at.After(after) {
			return at
		}
	}
}

// wallOf returns what a clock shows, as if that were UTC.
func wallOf(t time.Time) time.Time {
	_, offsetS := t.Zone()
	return t.UTC().Add(time.Duration(offsetS) * time.Second)
}

// firstShowing returns when the zone's clocks first show a time, or one beyond it.
func (s *Schedule) firstShowing(wall time.Time) time.Time {
	for at := wall.Add(-26 * time.Hour).In(s.Zone); ; {
		ahead := wall.Sub(wallOf(at))
		_, change := at.ZoneBounds()
		if ahead <= 0 {
			return at
		} else if change.IsZero() || at.Add(ahead).Before(change) {
			return at.Add(ahead)
		}
		at = change
	}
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
