package estimator

import (
	"fmt"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// cachedBytes is the memory for types that are unchanged, and again for those that have changed.
	cachedBytes = 8 << 20
	// A checkpoint is due after this many rows, which bounds what a restart must learn again.
	checkpointRows = 1024
)

// Archive is where an Auto keeps the types that are not in use.
type Archive struct {
	// Type returns what a Checkpoint held for a type, or nil.
	Type func(name string) ([]byte, error)
	// Fault hears of a type that could not be read, and so starts afresh.
	Fault func(name string, err error)
}

// Checkpoint is what has changed since the one before. Stored whole, it stands for
// every row learned so far. Its maps and bytes must not be changed.
type Checkpoint struct {
	Shared []byte
	Types  map[string][]byte
	// Stored must be called once the archive holds it.
	Stored func()
}

// typeCache finds a type wherever it is: changed, on its way to the archive, cached,
// or in the archive.
type typeCache struct {
	changed                   map[string]*taskType
	rows                      int // since the last checkpoint
	changedBytes, cachedBytes int
	storing                   unstored
	cached                    *simplelru.LRU[string, cachedType]
	archive                   Archive
}

func (c *typeCache) hasArchive() bool { return c.cached != nil }

// find looks only in memory. A type is nil, but found, if the archive is known not to hold it.
func (c *typeCache) find(name string) (t *taskType, found bool) {
	t = c.changed[name]
	if t != nil || !c.hasArchive() {
		return t, true
	}
	entry, found := c.cached.Get(name)
	return entry.taskType, found
}

// storedType has no taskType if the archive has none of that name.
type storedType struct {
	*taskType
	outdated bool // it is in the first format
}

// read returns a type that is not in memory, and reports any error to the archive. Alone
// of these methods, it needs no lock.
func (c *typeCache) read(name string) (storedType, error) {
	data, err := c.latest(name)
	var stored storedType
	if data != nil && err == nil {
		stored.taskType = &taskType{}
		err = stored.decode(data)
		stored.outdated = err == nil && data[0] == firstFormat
	}
	if err != nil {
		c.archive.Fault(name, err)
	}
	return stored, err
}

func (c *typeCache) latest(name string) ([]byte, error) {
	data := c.storing.find(name)
	if data != nil {
		return data, nil
	}
	return c.archive.Type(name)
}

// cachedType has no taskType if the archive has none of that name.
type cachedType struct {
	*taskType
	bytes int
}

// size is about what a type takes in memory: from 3 kB to some 150 kB.
func (t *taskType) size() int {
	if t == nil {
		return 200
	}
	w := &t.Neighbours.Window
	peak := &t.Use.Memory.Peak
	runs := len(t.Runtimes.Runs) + len(t.Outputs.Runs) + len(peak.Model.Runs)
	inputs := len(t.Runtimes.Inputs) + len(t.Outputs.Inputs) + len(peak.Model.Inputs)
	return 2800 + 4*len(peak.Errors) + 36*runs + 40*inputs + 72*len(t.Runtimes.Nodes) + len(w.Targets)*(12+8*len(w.Columns))
}

func (c *typeCache) cache(name string, t *taskType) {
	c.cached.Remove(name)
	c.cached.Add(name, cachedType{t, t.size()})
	for c.cachedBytes += t.size(); c.cachedBytes > cachedBytes; {
		c.cached.RemoveOldest()
	}
}

func (c *typeCache) change(name string, t *taskType) {
	if c.changed[name] == nil {
		c.changedBytes += t.size()
	}
	c.changed[name], c.rows = t, c.rows+1
}

// Restore returns an Auto that keeps a bounded number of types in memory. Shared is
// from the last checkpoint, or nil. The caller then has it learn the rows since, and
// closes it before the archive.
func Restore(shared []byte, archive Archive) (*Auto, error) {
	a := NewAuto()
	a.types.archive = archive
	a.types.storing.latest = map[string]*Checkpoint{}
	a.types.cached, _ = simplelru.NewLRU(cachedBytes, func(_ string, t cachedType) { a.types.cachedBytes -= t.bytes }) // fails only for a size below 1
	if shared != nil {
		state := sharedState{a.pool, a.sizePool, a.memoryPool}
		err := state.decode(shared)
		if err != nil {
			return nil, fmt.Errorf("reading what the estimator has learned: %w", err)
		}
	}
	return a, nil
}

// Checkpoint returns nil if nothing has changed or, unless forced, if none is due. It
// is for an Auto from Restore.
func (a *Auto) Checkpoint(force bool) *Checkpoint {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := &a.types
	if c.rows == 0 || !force && c.rows < checkpointRows && c.changedBytes < cachedBytes {
		return nil
	}
	shared := sharedState{a.pool, a.sizePool, a.memoryPool}
	point := &Checkpoint{Shared: shared.encode(), Types: make(map[string][]byte, len(c.changed))}
	point.Stored = func() { c.storing.remove(point) }
	var scratch []byte
	for name, t := range c.changed {
		point.Types[name] = t.encode(&scratch)
		c.cache(name, t)
	}
	c.storing.add(point)
	clear(c.changed)
	c.rows, c.changedBytes = 0, 0
	return point
}

// unstored gives, for each type on its way to the archive, the latest checkpoint that
// holds it. It is safe for concurrent use.
type unstored struct {
	mu     sync.Mutex
	latest map[string]*Checkpoint
}

func (u *unstored) add(point *Checkpoint) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for name := range point.Types {
		u.latest[name] = point
	}
}

func (u *unstored) remove(point *Checkpoint) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for name := range point.Types {
		if u.latest[name] == point {
			delete(u.latest, name)
		}
	}
}

// find returns nil if the type is not on its way.
func (u *unstored) find(name string) []byte {
	u.mu.Lock()
	defer u.mu.Unlock()
	point := u.latest[name]
	if point == nil {
		return nil
	}
	return point.Types[name]
}
