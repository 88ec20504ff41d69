package estimator

import (
	"fmt"
	"sync"

	"github.com/fxamacker/cbor/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/verge-runtime/verge/estimator/internal/ensemble"
)

// stateFormat is the first byte of each piece of stored state. CBOR follows it, in which
// each ensemble.Model is a string of bytes.
const stateFormat = 2

// firstFormat had sizes as float32, other predictors, and no pool for outputs. It is
// upgraded as it is read.
const firstFormat = 1

// sharedState is the part of a checkpoint that belongs to no type.
type sharedState struct {
	*ensemble.Pool
	Outputs *ensemble.Pool
}

// Names come back as they went in, whatever their bytes.
var decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode() // fails only for a bad option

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
// every row learned so far.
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
	storing                   sync.Map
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
		err = decode(data, stored.taskType)
		stored.outdated = err == nil && data[0] == firstFormat
	}
	if err != nil {
		c.archive.Fault(name, err)
	}
	return stored, err
}

func (c *typeCache) latest(name string) ([]byte, error) {
	waiting, found := c.storing.Load(name)
	if found {
		return *waiting.(*[]byte), nil
	}
	return c.archive.Type(name)
}

// cachedType has no taskType if the archive has none of that name.
type cachedType struct {
	*taskType
	bytes int
}

// size is about what a type takes in memory: from 2 kB to some 130 kB.
func (t *taskType) size() int {
	if t == nil {
		return 200
	}
	w := &t.Neighbours.Window
	runs := len(t.Runtimes.Runs) + len(t.Outputs.Runs)
	inputs := len(t.Runtimes.Inputs) + len(t.Outputs.Inputs)
	return 1900 + 36*runs + 40*inputs + 72*len(t.Runtimes.Nodes) + len(w.Targets)*(12+8*len(w.Columns))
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
	a.types.cached, _ = simplelru.NewLRU(cachedBytes, func(_ string, t cachedType) { a.types.cachedBytes -= t.bytes }) // fails only for a size below 1
	if shared != nil {
		if err := decode(shared, &sharedState{a.pool, a.sizePool}); err != nil {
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
	point, waiting := &Checkpoint{Shared: encode(&sharedState{a.pool, a.sizePool}), Types: map[string][]byte{}}, map[string]*[]byte{}
	for name, t := range c.changed {
		data := encode(t)
		point.Types[name], waiting[name] = data, &data
		c.storing.Store(name, &data)
		c.cache(name, t)
	}
	c.changed, c.rows, c.changedBytes = map[string]*taskType{}, 0, 0
	point.Stored = func() {
		for name, data := range waiting {
			c.storing.CompareAndDelete(name, data)
		}
	}
	return point
}

func encode[T any](state *T) []byte {
	data, err := cbor.Marshal(state)
	if err != nil {
		panic(err) // only a type that CBOR cannot hold does this
	}
	return append([]byte{stateFormat}, data...)
}

func decode[T any](data []byte, state *T) error {
	if len(data) == 0 || data[0] < firstFormat || data[0] > stateFormat {
		return fmt.Errorf("it is not in format %d or %d; a newer Verge may have written it", firstFormat, stateFormat)
	}
	return decoding.Unmarshal(data[1:], state)
}
