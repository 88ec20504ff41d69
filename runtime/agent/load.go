package agent

import (
	"sync"
	"time"

	"github.com/verge-runtime/verge/runtime/internal/machine"
)

// loadMeter finds the load that is not Verge's own: what the machine has used, less the
// cores that running tasks hold. A task that takes more than it asked for counts too.
type loadMeter struct {
	mu                   sync.Mutex
	heldCores            int
	heldCoreS, busyCoreS float64
	changedAt, readAt    time.Time
	foreign              float64
}

func (m *loadMeter) hold(cores int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(cores)
}

func (m *loadMeter) add(cores int) {
	now := time.Now()
	m.heldCoreS += float64(m.heldCores) * now.Sub(m.changedAt).Seconds()
	m.heldCores, m.changedAt = m.heldCores+cores, now
}

// foreignCores is smoothed over some seconds, and given in tenths of a core.
func (m *loadMeter) foreignCores() float64 {
	const window = time.Second
	m.mu.Lock()
	defer m.mu.Unlock()
	if span := time.Since(m.readAt); span >= window {
		m.add(0)
		busy := machine.BusyCoreS()
		if !m.readAt.IsZero() {
			m.foreign += (max(busy-m.busyCoreS-m.heldCoreS, 0)/span.Seconds() - m.foreign) / 2
		}
		m.busyCoreS, m.heldCoreS, m.readAt = busy, 0, m.changedAt
	}
	return float64(int(10*m.foreign)) / 10
}
