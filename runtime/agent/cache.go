package agent

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// cacheGrace keeps a file that has just been sent until its task is ordered. If that
// takes longer and the file has gone, it is sent again.
const cacheGrace = 30 * time.Second

// cache holds workflows' own files, by their hash.
type cache struct {
	dir  string
	mu   sync.Mutex
	uses map[string]use
}

type use struct {
	at      time.Time
	readers int // attempts under way
}

// touch notes a use of a file, and a change in its readers.
func (c *cache) touch(name string, readers int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.uses == nil {
		c.uses = map[string]use{}
	}
	c.uses[name] = use{time.Now(), c.uses[name].readers + readers}
}

// read adds or takes away a reader of those files that are cached.
func (c *cache) read(files []wire.File, readers int) {
	for _, f := range files {
		if f.Cached {
			c.touch(f.ID, readers)
		}
	}
}

// trim removes what has gone unused longest, and reports whether the rest is within the limit.
func (c *cache) trim(limit int64) (within bool) {
	listed, _ := os.ReadDir(c.dir) // there may be none yet
	c.mu.Lock()
	slices.SortFunc(listed, func(a, b os.DirEntry) int { return c.uses[b.Name()].at.Compare(c.uses[a.Name()].at) })
	c.mu.Unlock()
	within = true
	for _, e := range listed {
		if limit -= runner.Size(filepath.Join(c.dir, e.Name())); limit < 0 && !c.evict(e.Name()) {
			within = false
		}
	}
	return within
}

// evict moves a file aside first, since a folder must not be found half removed.
func (c *cache) evict(name string) bool {
	doomed := filepath.Join(c.dir, ".removed")
	durable.RemoveAll(doomed)
	defer durable.RemoveAll(doomed)
	c.mu.Lock()
	defer c.mu.Unlock()
	if u := c.uses[name]; u.readers > 0 || time.Since(u.at) < cacheGrace {
		return false
	}
	delete(c.uses, name)
	_ = os.Rename(filepath.Join(c.dir, name), doomed) // what stays is tried again
	return true
}
