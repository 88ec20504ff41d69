package shim

import (
	"testing"
	"time"
)

func TestHowLongLeftoversAreWaitedFor(t *testing.T) {
	const step = 10 * time.Millisecond
	for name, c := range map[string]struct{ busyUntil, readerUntil, want time.Duration }{
		"a daemon that sleeps":       {0, 0, quietFor},
		"a daemon that spins":        {time.Hour, 0, busyFor},
		"a reader beside a daemon":   {time.Minute, time.Minute, time.Minute + quietFor},
		"a reader that never ends":   {0, time.Hour, readerQuietFor},
		"a reader that always works": {time.Hour, time.Hour, readerBusyFor},
	} {
		var d drain
		now := step
		for !d.isOver(now, now <= c.busyUntil, now <= c.readerUntil) {
			now += step
		}
		if now != c.want+step {
			t.Errorf("%s is killed after %v", name, now)
		}
	}
}
