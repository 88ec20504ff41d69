package process

import (
	"sync"
	"time"
)

// monitor samples all running attempts on one timer, which stops when there are none.
type monitor struct {
	mu      sync.Mutex
	watched map[*shell]*series
	ticking bool
	census  census
}

func (m *monitor) watch(s *shell, interval time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.watched == nil {
		m.watched = map[*shell]*series{}
	}
	m.watched[s] = &series{began: time.Now()}
	if interval > 0 && !m.ticking {
		m.ticking = true
		go m.run(interval)
	}
}

// leave returns a shell's samples. One that was never started has none.
func (m *monitor) leave(s *shell) *series {
	m.mu.Lock()
	defer m.mu.Unlock()
	samples := m.watched[s]
	if samples == nil {
		return &series{}
	}
	delete(m.watched, s)
	return samples
}

func (m *monitor) run(interval time.Duration) {
	for {
		time.Sleep(interval)
		if !m.tick() {
			return
		}
	}
}

// tick reads the processes without the lock, so that no task waits for it to start or end.
func (m *monitor) tick() (again bool) {
	m.mu.Lock()
	byPID := make(map[int]*reading, len(m.watched))
	due := map[*shell]*reading{}
	for s, samples := range m.watched {
		if samples.due() {
			due[s] = new(s.reapedSoFar())
		}
		byPID[s.PID] = due[s]
	}
	m.mu.Unlock()
	if len(due) > 0 {
		m.census.read(byPID)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for s, r := range due {
		if samples := m.watched[s]; samples != nil && r[procs] > 0 {
			samples.sample(*r)
		}
	}
	m.ticking = len(m.watched) > 0
	return m.ticking
}
