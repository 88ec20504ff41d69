package workflow

import (
	"strings"
	"testing"
	"time"
)

func TestWhatLinesOfCronMean(t *testing.T) {
	for _, c := range []struct{ line, zone, from, want string }{
		{"0 6 * * 1-7/2", "", "2027-01-04", "2027-01-04 06:00+00, 2027-01-06 06:00+00, 2027-01-08 06:00+00, 2027-01-10 06:00+00, 2027-01-11 06:00+00"},
		{"0 6 * * 5/2", "", "2027-01-04", "2027-01-08 06:00+00, 2027-01-15 06:00+00"},
		{"0 6 * * FRI-MON", "", "2027-01-03", "2027-01-03 06:00+00, 2027-01-04 06:00+00, 2027-01-08 06:00+00"},
		{"0 6 13 * FRI", "", "2027-01-04", "2027-01-08 06:00+00, 2027-01-13 06:00+00"},
		{"*/60 23-0 * * *", "", "2027-01-04", "2027-01-04 23:00+00, 2027-01-05 00:00+00"},
		{"0 23 L * *", "", "2024-01-01", "2024-01-31 23:00+00, 2024-02-29 23:00+00"},
		{"0 23 1,L-2 JUL *", "", "2024-01-01", "2024-07-01 23:00+00, 2024-07-29 23:00+00"},
		{"0 9 15W * *", "", "2027-05-01", "2027-05-14 09:00+00, 2027-06-15 09:00+00"},
		{"0 9 LW * *", "", "2027-01-01", "2027-01-29 09:00+00"},
		{"0 9 * * 1#2,5L", "", "2027-01-01", "2027-01-11 09:00+00, 2027-01-29 09:00+00"},
		{"0 9 * * 7L", "", "2027-01-01", "2027-01-31 09:00+00"},
		{"0 9 29 2 *", "", "2096-03-01", "2104-02-29 09:00+00"},
		{"0 9 * 2 MON#5", "", "2072-03-01", "2112-02-29 09:00+00"},
		{"15 * * * 5", "Africa/Cairo", "2027-04-29", "2027-04-30 01:15+03"},
		{"@yearly", "Europe/Berlin", "2040-06-01", "2041-01-01 00:00+01"},
		{"@every 24h", "Europe/Berlin", "2027-03-27", "2027-03-28 00:00+01, 2027-03-29 00:00+02"},
		{"@every 1h", "Asia/Kolkata", "2027-01-01", "2027-01-01 06:00+05, 2027-01-01 07:00+05"},
		{"@every 7d", "", "2027-01-01", "2027-01-04 00:00+00"},
	} {
		s, err := NewSchedule(c.line, c.zone)
		if err != nil {
			t.Fatal(err)
		}
		at, err := time.Parse(time.DateOnly, c.from)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for range strings.SplitSeq(c.want, ",") {
			at = s.Next(at)
			got = append(got, at.Format("2006-01-02 15:04-07"))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestBadLinesOfCronAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"@manual":           "is not cron syntax",
		"@every_aligned 1h": "is not cron syntax",
		", * * * * *":       "is not cron syntax",
		"0 0 * * 1#6":       "is not cron syntax",
		"0 0 * * 8":         "is not cron syntax",
		"0 0 5L * *":        "is not cron syntax",
		"0 0 L-30 2 *":      "names no day",
		"@every 0d":         "whole number of seconds",
		"@every day":        "such as 10s",
	} {
		_, err := NewSchedule(line, "")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}
