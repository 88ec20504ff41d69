package process

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// private finds all that tasks must not see. It is safe for concurrent use.
type private struct {
	own  estate
	list string // of the user's estates; empty if there is none

	mu         sync.Mutex
	neighbours folderCache[[]estate]
	linked     folderCache[[]string]
}

func (p *private) paths() (paths []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	paths = p.appendPaths(paths, &p.own)
	if p.list == "" {
		return paths
	}
	for _, e := range p.neighbours.get(p.list, readEstates) {
		if e.DataDir != p.own.DataDir {
			paths = p.appendPaths(paths, &e)
		}
	}
	return append(paths, p.list)
}

func (p *private) appendPaths(paths []string, e *estate) []string {
	paths = append(paths, e.DataDir)
	for _, list := range [][]string{{e.Secrets}, e.Others, p.linked.get(e.Secrets, linkTargets)} {
		for _, path := range list {
			if !strings.HasPrefix(path, e.DataDir+"/") {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// linkTargets returns the files to which the links in a folder lead.
func linkTargets(dir string) (targets []string) {
	entries, _ := os.ReadDir(dir) // then no task can be given one either
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		target := resolve(filepath.Join(dir, entry.Name()))
		info, err := os.Stat(target)
		if err == nil && info.Mode().IsRegular() {
			targets = append(targets, target)
		}
	}
	return targets
}

// resolve makes a path absolute, and follows its links if it exists.
func resolve(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return path
}

// folderCache reads a folder again only if its entries may have changed.
type folderCache[T any] map[string]cachedFolder[T]

type cachedFolder[T any] struct {
	changedAt time.Time
	value     T
}

func (c *folderCache[T]) get(dir string, read func(dir string) T) (value T) {
	const longestTick = 2 * time.Second // of a file system's clock, within which a change leaves the time as it was
	info, err := os.Stat(dir)
	if err != nil {
		return value
	}
	if cached := (*c)[dir]; cached.changedAt.Equal(info.ModTime()) {
		return cached.value
	}
	value = read(dir)
	if *c == nil {
		*c = folderCache[T]{}
	}
	if time.Since(info.ModTime()).Abs() > longestTick {
		(*c)[dir] = cachedFolder[T]{info.ModTime(), value}
	}
	return value
}
