package tree

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Merger lays entries over each other, as if all were unpacked into one folder. Folders of one
// name are merged. It lists only those, so adding a large folder costs no more than a file.
type Merger struct {
	lister Lister
	root   node
}

// node is a Ref as it was added or, with children, a folder that has been opened.
type node struct {
	ref      Ref
	children map[string]*node
}

// Clash is the error for two entries of one path, unless both are folders.
type Clash struct{ Path string }

func (c Clash) Error() string { return fmt.Sprintf("two files are named %q", c.Path) }

// NewMerger returns one with nothing in it.
func NewMerger(l Lister) *Merger { return &Merger{lister: l, root: node{ref: EmptyFolder}} }

// Add adds an entry, or changes nothing if it fails. A folder may be named ".".
func (m *Merger) Add(e Entry) error {
	if !IsLocal(e.Name) {
		return fmt.Errorf("%q is not a path within the folder", e.Name)
	}
	added := &node{ref: e.Ref}
	if e.Name != "." {
		for _, name := range slices.Backward(strings.Split(e.Name, "/")) {
			added = &node{ref: EmptyFolder, children: map[string]*node{name: added}}
		}
	}
	if err := m.check(&m.root, added, "."); err != nil {
		return err
	}
	m.root.take(added)
	return nil
}

// check opens the folders that are to be merged.
func (m *Merger) check(there, added *node, at string) error {
	if there.ref.Kind != Folder || added.ref.Kind != Folder {
		return Clash{at}
	}
	for _, n := range [...]*node{there, added} {
		if err := m.open(n); err != nil {
			return err
		}
	}
	for _, name := range added.names() {
		if there.children[name] == nil {
			continue
		}
		if err := m.check(there.children[name], added.children[name], path.Join(at, name)); err != nil {
			return err
		}
	}
	return nil
}

func (m *Merger) open(n *node) error {
	if n.children != nil {
		return nil
	}
	entries, err := m.lister.List(n.ref)
	if err != nil {
		return err
	}
	n.ref = Ref{Kind: Folder, Mode: n.ref.Mode, ModTime: n.ref.ModTime}
	n.children = make(map[string]*node, len(entries))
	for _, e := range entries {
		n.children[e.Name] = &node{ref: e.Ref}
	}
	return nil
}

func (n *node) names() []string { return slices.Sorted(maps.Keys(n.children)) }

func (n *node) take(added *node) {
	for name, child := range added.children {
		if n.children[name] == nil {
			n.children[name] = child
		} else {
			n.children[name].take(child)
		}
	}
}

// Entries lists all that has been added, in order of path. A folder that has been merged, or that only
// leads to an entry, is given as an empty one, before what it holds.
func (m *Merger) Entries() []Entry { return m.root.appendEntries(nil, ".") }

func (n *node) appendEntries(entries []Entry, at string) []Entry {
	for _, name := range n.names() {
		child, childPath := n.children[name], path.Join(at, name)
		entries = append(entries, Entry{childPath, child.ref})
		entries = child.appendEntries(entries, childPath)
	}
	return entries
}

// Folder makes one folder of all that has been added. It gives keep each listing that is new.
func (m *Merger) Folder(keep func(listing []byte) error) (Ref, error) { return m.root.close(keep) }

func (n *node) close(keep func(listing []byte) error) (Ref, error) {
	if n.children == nil {
		return n.ref, nil
	}
	var entries []Entry
	for name, child := range n.children {
		ref, err := child.close(keep)
		if err != nil {
			return Ref{}, err
		}
		entries = append(entries, Entry{name, ref})
	}
	folder, listing, err := NewFolder(entries)
	if err != nil {
		return Ref{}, err
	}
	folder.Mode, folder.ModTime = n.ref.Mode, n.ref.ModTime
	return folder, keep(listing)
}

// Merge lays entries over each other, and returns the Merger's Entries.
func Merge(l Lister, entries []Entry) ([]Entry, error) {
	m := NewMerger(l)
	for _, e := range entries {
		if err := m.Add(e); err != nil {
			return nil, err
		}
	}
	return m.Entries(), nil
}
