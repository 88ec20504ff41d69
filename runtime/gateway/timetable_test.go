package gateway

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestSchedulesThroughOutagesAndJumpsOfTheClock(t *testing.T) {
	var clock atomic.Pointer[time.Time]
	dir := t.TempDir()
	config := Defaults()
	config.DataDir, config.Volatile, config.Clock = filepath.Join(dir, "data"), true, func() time.Time { return *clock.Load() }
	var g *Gateway
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	set := func(text string) {
		at, err := time.Parse(time.DateTime, text)
		check(err)
		clock.Store(&at)
	}
	open := func(text string) {
		var err error
		set(text)
		g, err = Open(config)
		check(err)
		check(g.Start())
	}
	// at moves the clock, lets any run end unless it is to hang, and checks the tally.
	at := func(text, want string) {
		t.Helper()
		set(text)
		s, err := g.PauseSchedule("hourly", strings.HasSuffix(want, "paused"))
		check(err)
		if _, err := os.Stat(dir + "/hang"); err != nil {
			g.Wait(t.Context(), s.LastID)
		}
		got := fmt.Sprintf("%d started, %d missed", s.Started, s.Missed)
		if n := len(s.Gaps); n > 0 {
			got += fmt.Sprintf("; %d: %s", s.Gaps[n-1].Runs, s.Gaps[n-1].Reason)
		}
		if !strings.HasPrefix(got, strings.TrimSuffix(want, " and paused")) {
			t.Fatalf("at %s: got %s, want %s", text, got, want)
		}
	}
	open("2027-01-01 00:30:00")
	defer func() { check(g.Close(0)) }()
	hourly := Request{Source: "hourly.yaml", Text: []byte(`schedule: "@hourly"
tasks: [{name: t, run: "echo $VERGE_SCHEDULED_AT >> ` + dir + `/ran; while [ -e ` + dir + `/hang ]; do sleep 0.01; done"}]`)}
	_, err := g.ApplySchedule(hourly)
	check(err)
	at("2027-01-01 00:59:59", "0 started, 0 missed")
	at("2027-01-01 01:00:00", "1 started, 0 missed")
	at("2027-01-01 00:59:00", "1 started, 0 missed")
	at("2027-01-01 01:00:01", "1 started, 0 missed")

	check(g.Close(0))
	open("1970-01-01 00:00:00")
	at("1970-01-01 05:00:00", "1 started, 0 missed")
	at("2027-01-01 04:29:00", "2 started, 2 missed; 2: the gateway was off")
	at("2027-01-01 05:31:00", "2 started, 3 missed; 1: the gateway was off") // too late to catch up

	at("2099-01-01 00:00:00", "3 started, 631149 missed")
	at("2027-01-01 06:00:02", "4 started, 3 missed")

	check(os.WriteFile(dir+"/hang", nil, 0o600))
	at("2027-01-01 07:00:00", "5 started, 3 missed")
	at("2027-01-01 08:00:00", "5 started, 4 missed; 1: the run before it had not ended")
	at("2027-01-01 09:00:00", "5 started, 5 missed; 2: the run before it had not ended")
	check(os.Remove(dir + "/hang"))
	at("2027-01-01 09:10:00", "5 started, 5 missed and paused")
	set("2027-01-01 11:10:00")
	_, err = g.ApplySchedule(hourly)
	check(err)
	at("2027-01-01 12:10:00", "5 started, 8 missed; 3: the schedule was paused")
	ran, err := os.ReadFile(dir + "/ran")
	check(err)
	if got := strings.NewReplacer("-01-01T", " ", ":00:00Z\n", ";").Replace(string(ran)); got != "2027 01;2027 04;2099 00;2027 06;2027 07;" {
		t.Error("it ran at", got)
	}
}
