package datadir

import (
	"sync"
	"time"
)

// A reading with ampleBytes to spare stands for freshFor, as hardly any disk could take that much meanwhile.
const (
	ampleBytes = 1 << 30
	freshFor   = 3 * time.Second
)

// Gauge measures the disk of a folder, and remembers its last reading. It is safe for concurrent use.
type Gauge struct {
	dir string

	mu   sync.Mutex
	last Space
	at   time.Time
}

// Measure always asks the file system.
func (g *Gauge) Measure() (Space, error) {
	space, err := SpaceOf(g.dir)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.last, g.at = space, time.Now()
	return space, err
}

// Recent is Measure, but makes no system call while the disk is known to have ample room.
func (g *Gauge) Recent() (Space, error) {
	g.mu.Lock()
	last, at := g.last, g.at
	g.mu.Unlock()
	if last.SpareBytes() >= ampleBytes && time.Since(at) < freshFor {
		return last, nil
	}
	return g.Measure()
}
