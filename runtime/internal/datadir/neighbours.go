package datadir

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// Neighbours is a list of one user's data folders, as a folder of links to them. A gateway and an agent that
// run tasks as that user find each other by it, so that the tasks of one cannot read the other's folder.
type Neighbours struct {
	Dir string

	mu      sync.Mutex
	changed time.Time // of the list, when it was read
	roots   []string
}

// Add lists a data folder, and drops those that have gone.
func (n *Neighbours) Add(root string) error {
	if err := os.MkdirAll(n.Dir, 0o700); err != nil {
		return err
	}
	n.read(func(link string) { _ = os.Remove(link) }) // one that is left is passed over
	link := filepath.Join(n.Dir, fmt.Sprintf("%x", sha256.Sum256([]byte(root))))
	if err := os.Symlink(root, link); err != nil && !os.IsExist(err) {
		return err
	}
	return nil
}

// Roots returns the data folders. It reads the list again only if that may have changed.
func (n *Neighbours) Roots() []string {
	const longestTick = 2 * time.Second // of a file system's clock, within which a change leaves the time as it was
	n.mu.Lock()
	defer n.mu.Unlock()
	info, err := os.Stat(n.Dir)
	if err != nil || info.ModTime().Equal(n.changed) {
		return n.roots
	}
	n.roots = n.read(func(string) {})
	if time.Since(info.ModTime()).Abs() > longestTick {
		n.changed = info.ModTime()
	}
	return n.roots
}

func (n *Neighbours) read(gone func(link string)) (roots []string) {
	entries, _ := os.ReadDir(n.Dir) // then none are known
	for _, entry := range entries {
		link := filepath.Join(n.Dir, entry.Name())
		root, err := os.Readlink(link)
		if err == nil {
			_, err = os.Stat(filepath.Join(StateIn(root), lockName))
		}
		if err == nil {
			roots = append(roots, root)
		} else {
			gone(link)
		}
	}
	return roots
}
