package estimator

import (
	"slices"
	"sync"
)

// lockType locks a.mu and returns a type, or nil if nothing is known of it. It first
// reads the type and its LSTM from the disk if need be, with a.mu unlocked.
func (a *Auto) lockType(name string) *taskType {
	a.mu.Lock()
	t, found := a.types.find(name)
	if found && !a.lacksLSTM(name) {
		return t
	}
	a.mu.Unlock()

	a.reading.Lock()
	defer a.reading.Unlock()
	a.mu.Lock()
	if a.lacksLSTM(name) {
		a.mu.Unlock()
		l, err := a.models.read(name)
		a.mu.Lock()
		a.models.keep(name, l, err)
	}
	t, found = a.types.find(name)
	if found {
		return t
	}
	a.mu.Unlock()
	stored, err := a.types.read(name)
	a.mu.Lock()
	if err != nil {
		return nil
	}
	if stored.outdated {
		stored.Runtimes.Upgrade(a.pool)
		stored.Outputs.Upgrade(a.sizePool)
	}
	a.types.cache(name, stored.taskType)
	return stored.taskType
}

func (a *Auto) lacksLSTM(name string) bool { return a.models != nil && a.models.lacks(name) }

// maxWanted bounds the types that wait to be read. One that is turned away is asked for
// again when its next task is placed.
const maxWanted = 256

// prefetcher is the queue of types to be read in the background. Auto.mu guards it.
type prefetcher struct {
	wanted []string // a goroutine is reading the first
	closed bool
	done   sync.WaitGroup
}

// prefetch has a type and its LSTM read in the background. The caller holds a.mu.
func (a *Auto) prefetch(name string) {
	p := &a.prefetcher
	if p.closed || len(p.wanted) == maxWanted || slices.Contains(p.wanted, name) {
		return
	}
	p.wanted = append(p.wanted, name)
	if len(p.wanted) == 1 {
		p.done.Go(func() { a.readWanted(name) })
	}
}

func (a *Auto) readWanted(name string) {
	p := &a.prefetcher
	for {
		a.lockType(name)
		p.wanted = slices.Delete(p.wanted, 0, 1)
		if p.closed || len(p.wanted) == 0 {
			a.mu.Unlock()
			return
		}
		name = p.wanted[0]
		a.mu.Unlock()
	}
}

// Close ends reading in the background, so that the archive can be closed.
func (a *Auto) Close() {
	a.mu.Lock()
	a.prefetcher.closed = true
	a.mu.Unlock()
	a.prefetcher.done.Wait()
}
