package datadir

import (
	"path/filepath"
	"testing"
	"time"
)

func TestAReadingIsUsedAgainOnlyWhileItIsFreshAndAmple(t *testing.T) {
	fresh, stale := time.Now().Add(time.Hour), time.Now().Add(-freshFor)
	for _, c := range []struct {
		freeBytes int64
		at        time.Time
		measures  bool
	}{{ampleBytes, fresh, false}, {ampleBytes - 1, fresh, true}, {ampleBytes, stale, true}} {
		g := &Gauge{dir: filepath.Join(t.TempDir(), "absent"), last: Space{FreeBytes: c.freeBytes}, at: c.at}
		_, err := g.Recent() // a measurement fails
		if measured := err != nil; measured != c.measures {
			t.Errorf("%+v: measured is %v", c, measured)
		}
	}
}
