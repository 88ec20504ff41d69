package depot

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// Entry is a stored file or folder, and its name among others.
type Entry struct {
	Name, Stored string
	// Label names the output that it is part of, alike in every run of a workflow.
	Label string
}

// Output is an Entry or, with Pattern, a folder of matches that are to be merged into the folder Name.
type Output struct {
	Entry
	Pattern bool
	// Aside is a folder for the matches, if any of them would lie on or in another output.
	Aside string
}

// Arrange gives every output a place in one folder.
func Arrange(outputs []Output) (entries []Entry, err error) {
	places := places{taken: map[string]bool{}, folders: map[string]bool{}}
	for _, out := range outputs {
		if !out.Pattern {
			entries = append(entries, out.Entry)
			places.take(out.Name)
		}
	}
	for _, out := range outputs {
		if !out.Pattern {
			continue
		}
		names, err := leaves(out.Stored)
		if err != nil {
			return nil, err
		}
		folder := out.Name
		for aside := out.Aside; slices.ContainsFunc(names, func(name string) bool { return !places.isFree(path.Join(folder, name)) }); aside += "~" {
			folder = aside
		}
		for _, name := range names {
			entries = append(entries, Entry{Name: path.Join(folder, name), Stored: filepath.Join(out.Stored, name), Label: out.Label})
			places.take(path.Join(folder, name))
		}
	}
	return entries, nil
}

// leaves lists the files and the empty folders within a folder.
func leaves(dir string) (names []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if last := len(names) - 1; last >= 0 && names[last] == path.Dir(name) {
			names = names[:last]
		}
		if name != "." {
			names = append(names, name)
		}
		return err
	})
	return names, err
}

type places struct{ taken, folders map[string]bool }

func (p places) take(name string) {
	p.taken[name] = true
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		p.folders[dir] = true
	}
}

func (p places) isFree(name string) bool {
	if p.folders[name] {
		return false
	}
	for ; name != "."; name = path.Dir(name) {
		if p.taken[name] {
			return false
		}
	}
	return true
}
