package agent

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// cache lists the content that is kept for later workflows, in order of use. It is safe for concurrent use.
type cache struct {
	log refLog

	mu       sync.Mutex
	lastUsed map[tree.Ref]int // by count of uses
	uses     int
	lines    int // in the log
}

func openCache(log refLog) *cache {
	c := &cache{log: log, lastUsed: map[tree.Ref]int{}}
	c.note(log.read())
	return c
}

func (c *cache) note(refs []tree.Ref) {
	for _, ref := range refs {
		c.uses++
		c.lastUsed[ref] = c.uses
	}
	c.lines += len(refs)
}

func (c *cache) use(refs ...tree.Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.note(refs)
	_ = c.log.add(refs) // a restart then forgets them, and they are sent again
}

// newestFirst returns the content, and a mark for forget.
func (c *cache) newestFirst() (refs []tree.Ref, mark int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	refs = c.oldestFirst()
	slices.Reverse(refs)
	return refs, c.uses
}

func (c *cache) oldestFirst() []tree.Ref {
	return slices.SortedFunc(maps.Keys(c.lastUsed), func(a, b tree.Ref) int { return cmp.Compare(c.lastUsed[a], c.lastUsed[b]) })
}

// forget drops content, unless it has been used since the mark.
func (c *cache) forget(refs []tree.Ref, mark int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ref := range refs {
		if c.lastUsed[ref] <= mark {
			delete(c.lastUsed, ref)
		}
	}
	if c.lines > 2*len(c.lastUsed)+100 && c.log.replace(c.oldestFirst()) == nil {
		c.lines = len(c.lastUsed)
	}
}
