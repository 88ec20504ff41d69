package workflow

import (
	"archive/zip"
	"flag"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// These tests hold Schedule.Next to a twin that looks at a zone's clock once a minute.

var everyZone = flag.Bool("every-zone", false, "compare schedules with their twin in every zone, from 2000 to 2044")

const minutesPerDay = 24 * 60

// twinLine is a line of cron, with its meaning written out.
type twinLine struct {
	cron     string
	realTime bool
	day      func(date time.Time) bool
	clock    func(hour, minute int) bool
}

func anyDay(time.Time) bool { return true }

func clockAt(hour, minute int) func(int, int) bool {
	return func(h, m int) bool { return h == hour && m == minute }
}

var (
	sparseLines = []twinLine{
		{"@yearly", false, func(d time.Time) bool { return d.YearDay() == 1 }, clockAt(0, 0)},
		{"30 2 * * *", false, anyDay, clockAt(2, 30)},
		{"@every 1d", false, anyDay, clockAt(0, 0)},
		{"59 23 L * *", false, func(d time.Time) bool { return d.AddDate(0, 0, 1).Day() == 1 }, clockAt(23, 59)},
		{"0 2 * * 0L", false, func(d time.Time) bool { return d.Weekday() == time.Sunday && d.AddDate(0, 0, 7).Day() <= 7 }, clockAt(2, 0)},
		{"30 0 * * 1-7/2", false, func(d time.Time) bool { return d.Weekday()%2 == 1 || d.Weekday() == time.Sunday }, clockAt(0, 30)},
		{"15 * * * 5", true, func(d time.Time) bool { return d.Weekday() == time.Friday }, func(_, m int) bool { return m == 15 }},
		{"0 * 1 1,7 *", true, func(d time.Time) bool { return d.Day() == 1 && d.Month()%6 == 1 }, func(_, m int) bool { return m == 0 }},
	}
	allLines = append([]twinLine{
		{"*/20 0-3,23 * * *", false, anyDay, func(h, m int) bool { return m%20 == 0 && (h <= 3 || h == 23) }},
		{"@every 90m", false, anyDay, func(h, m int) bool { return (60*h+m)%90 == 0 }},
		{"@every 45m", true, anyDay, func(h, m int) bool { return (60*h+m)%45 == 0 }},
		{"@hourly", true, anyDay, func(_, m int) bool { return m == 0 }},
	}, sparseLines...)
)

// twin holds sets of lines as bits.
type twin struct {
	lines     []twinLine
	schedules []Schedule
	realTime  uint
	byClock   [minutesPerDay]uint
	day       int64 // since 1970, for which byDay holds
	byDay     uint
}

func newTwin(t *testing.T, lines []twinLine) *twin {
	w := &twin{lines: lines}
	for i, line := range lines {
		s, err := NewSchedule(line.cron, "")
		if err != nil {
			t.Fatal(err)
		}
		w.schedules = append(w.schedules, *s)
		if line.realTime {
			w.realTime |= 1 << i
		}
		for minute := range w.byClock {
			if line.clock(minute/60, minute%60) {
				w.byClock[minute] |= 1 << i
			}
		}
	}
	return w
}

// naming returns the lines that name a minute on the wall, counted from 1970.
func (w *twin) naming(wall int64) uint {
	if wall/minutesPerDay != w.day {
		w.day, w.byDay = wall/minutesPerDay, 0
		for i, line := range w.lines {
			if line.day(time.Unix(wall*60, 0).UTC()) {
				w.byDay |= 1 << i
			}
		}
	}
	return w.byDay & w.byClock[wall%minutesPerDay]
}

func offsetMinutes(zone *time.Location, minute int64) int64 {
	_, offsetS := time.Unix(minute*60, 0).In(zone).Zone()
	return int64(offsetS / 60)
}

// runs returns each line's runs in some days, in minutes from 1970. The days must not begin in a repeated hour.
func (w *twin) runs(zone *time.Location, firstDay, endDay int64) [][]int64 {
	runs := make([][]int64, len(w.lines))
	latest := firstDay*minutesPerDay - 1 + offsetMinutes(zone, firstDay*minutesPerDay-1) // that the clock has shown
	for day := firstDay; day < endDay; day++ {
		offset := offsetMinutes(zone, day*minutesPerDay)
		changes := changesOn(zone, day)
		for minute := day * minutesPerDay; minute < (day+1)*minutesPerDay; minute++ {
			if changes {
				offset = offsetMinutes(zone, minute)
			}
			due := w.naming(minute+offset) & w.realTime
			for latest < minute+offset {
				latest++
				due |= w.naming(latest) &^ w.realTime
			}
			for i := 0; due>>i != 0; i++ {
				if due>>i&1 == 1 {
					runs[i] = append(runs[i], minute)
				}
			}
		}
	}
	return runs
}

func changesOn(zone *time.Location, day int64) bool {
	return offsetMinutes(zone, day*minutesPerDay) != offsetMinutes(zone, (day+1)*minutesPerDay)
}

// compare asks for the next run after each run in some days, and from other times a stride apart.
func (w *twin) compare(t *testing.T, zone *time.Location, firstDay, endDay, strideMinutes int64) {
	for changesOn(zone, firstDay-1) {
		firstDay--
	}
	start, end := firstDay*minutesPerDay, endDay*minutesPerDay
	for i, runs := range w.runs(zone, firstDay, endDay) {
		s := w.schedules[i]
		s.Zone = zone
		check := func(after time.Time) {
			got := s.Next(after)
			next, _ := slices.BinarySearch(runs, after.Unix()/60+1)
			if next == len(runs) && got.Unix() < end*60 {
				t.Fatalf("%q in %s after %s: got %s, and the twin has no run then", s.Cron, zone, after.In(zone), got)
			}
			if next < len(runs) && got.Unix() != runs[next]*60 {
				t.Fatalf("%q in %s after %s: got %s, want %s", s.Cron, zone, after.In(zone), got, time.Unix(runs[next]*60, 0).In(zone))
			}
		}
		for _, run := range runs {
			check(time.Unix(run*60, 0))
		}
		for minute := start; minute < end; minute += strideMinutes {
			check(time.Unix(minute*60, -1))
		}
	}
}

// loadZones returns each zone twice, or all of them if there are no names: as Go embeds it, and as this
// system has it. The first lists past changes only, and the second usually lists them up to 2037.
func loadZones(t *testing.T, names ...string) []*time.Location {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	var zones []*time.Location
	seen := map[string]bool{} // many names share one zone's data
	for _, file := range archive.File {
		if names != nil && !slices.Contains(names, file.Name) {
			continue
		}
		data, err := fs.ReadFile(archive, file.Name)
		if err != nil {
			t.Fatal(err)
		}
		if seen[string(data)] {
			continue
		}
		seen[string(data)] = true
		embedded, err := time.LoadLocationFromTZData("embedded "+file.Name, data)
		if err != nil {
			t.Fatal(err)
		}
		system, err := time.LoadLocation(file.Name)
		if err != nil {
			t.Fatal(err)
		}
		zones = append(zones, embedded, system)
	}
	if len(zones) < max(2*len(names), 1) {
		t.Fatalf("only %d zones were loaded for %v", len(zones), names)
	}
	return zones
}

func firstDayOf(year int) int64 {
	return time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC).Unix() / 60 / minutesPerDay
}

// compareYears compares the sparse lines all through the years, and all lines around each change and each new year.
func compareYears(t *testing.T, zones []*time.Location, first, last int) {
	sparse, all := newTwin(t, sparseLines), newTwin(t, allLines)
	for _, zone := range zones {
		sparse.compare(t, zone, firstDayOf(first), firstDayOf(last+1), 100*minutesPerDay+7)
		for year := first; year <= last; year++ {
			end := firstDayOf(year + 1)
			all.compare(t, zone, end-2, end+1, 431)
			for day := firstDayOf(year); day < end; day++ {
				if changesOn(zone, day) {
					all.compare(t, zone, day-1, day+2, 173)
				}
			}
		}
	}
}

func TestSchedulesMatchTheirTwinInAwkwardZones(t *testing.T) {
	zones := loadZones(t,
		"UTC", "Europe/Berlin", "America/New_York", "Europe/Dublin", "Asia/Kathmandu",
		"Africa/Cairo", "America/Santiago", "America/Havana", "America/Nuuk", "Asia/Gaza", // change at or near midnight
		"Australia/Lord_Howe", "Pacific/Chatham", "Antarctica/Troll", // by half an hour, at a quarter to, and by two hours
		"Africa/Casablanca", "Pacific/Apia", // for Ramadan, and by a whole day in 2011
	)
	for _, years := range [][2]int{{2011, 2012}, {2027, 2028}, {2040, 2040}} {
		compareYears(t, zones, years[0], years[1])
	}
}

func TestSchedulesMatchTheirTwinInEveryZone(t *testing.T) {
	if !*everyZone {
		t.Skip("it takes minutes; run it with -every-zone")
	}
	zones := loadZones(t)
	compareYears(t, zones, 2000, 2044)
	t.Logf("compared %d zones", len(zones))
}
