package executor

import (
	"sync"
	"time"
)

// monitor samples all running attempts on one timer, which stops when there are none.
type monitor struct {
	mu      sync.Mutex
	watched map[*process]*series
	ticking bool
	census  census
}

func (m *monitor) watch(p *process, interval time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.watched == nil {
		m.watched = map[*process]*series{}
	}
	m.watched[p] = &series{began: time.Now()}
	if interval > 0 && !m.ticking {
		m.ticking = true
		go func() {
			for time.Sleep(interval); m.tick(); time.Sleep(interval) {
			}
		}()
	}
}

func (m *monitor) leave(p *process) *series {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.watched[p]
	delete(m.watched, p)
	return s
}

// tick reads the processes without the lock, so that no task waits for it to start or end.
func (m *monitor) tick() (again bool) {
	m.mu.Lock()
	shells, due := make(map[int]*reading, len(m.watched)), map[*process]*reading{}
	for p, s := range m.watched {
		if shells[p.PID] = nil; s.due() {
			due[p] = new(p.reapedSoFar())
			shells[p.PID] = due[p]
		}
	}
	m.mu.Unlock()
	if len(due) > 0 {
		m.census.read(shells)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for p, r := range due {
		if s := m.watched[p]; s != nil && r[procs] > 0 {
			s.sample(*r)
		}
	}
	m.ticking = len(m.watched) > 0
	return m.ticking
}
