package workflow

import (
	"strings"
	"testing"
	"time"
)

func TestSchedulesThroughDaylightSaving(t *testing.T) {
	for _, c := range []struct{ line, zone, from, want string }{
		{"30 2 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", "03-28 03:00+02, 03-29 02:30+02"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z", "10-31 02:30+02, 11-01 02:30+01"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-31T01:10:00Z", "11-01 02:30+01"}, // from within the repeated hour
		{"0,30 2,3 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", "03-28 03:00+02, 03-28 03:30+02"},
		{"30 * * * *", "Europe/Berlin", "2027-10-30T23:45:00Z", "10-31 02:30+02, 10-31 02:30+01, 10-31 03:30+01"},
		{"CRON_TZ=America/Santiago @daily", "", "2027-09-04T12:00:00Z", "09-05 01:00-03, 09-06 00:00-03"},
		{"@every 20m", "", "2027-01-01T00:05:30Z", "01-01 00:20+00, 01-01 00:40+00"},
		{"0 0 * * 7", "", "2027-01-01T00:00:00Z", "01-03 00:00+00, 01-10 00:00+00"},
		{"0 0 * * SAT-SUN", "", "2027-01-01T00:00:00Z", "01-02 00:00+00, 01-03 00:00+00, 01-09 00:00+00"},
		{"@every 1d", "", "2027-01-01T05:00:00Z", "01-02 00:00+00"},
		{"0 6 29 FEB *", "", "2027-01-01T00:00:00Z", "02-29 06:00+00"},
	} {
		s, err := NewSchedule(c.line, c.zone)
		if err != nil {
			t.Fatal(err)
		}
		at, _ := time.Parse(time.RFC3339, c.from)
		var got []string
		for range strings.SplitSeq(c.want, ",") {
			at = s.Next(at)
			got = append(got, at.Format("01-02 15:04-07"))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	for _, line := range []string{"", "TZ=UTC", "TZ=Mars/Base * * * * *", "* * *", "0 0 30 2 *", "@every 1ms", "61 * * * *", "TZ=UTC TZ=UTC"} {
		if _, err := NewSchedule(line, ""); err == nil {
			t.Errorf("%q is accepted", line)
		}
	}
}
