// Package layout says where the gateway keeps a workflow's files. They are numbered, not
// named, so that nothing a user writes becomes a path in the data folder.
package layout

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/depot"
)

// Layout is one workflow's folder. It is safe for concurrent use.
type Layout struct {
	Spec *workflow.Workflow
	Dir  string
	// Volatile leaves out every flush, for a folder that is thrown away.
	Volatile bool

	ordinals []int           // of each file, among those of its producer
	digests  map[int]*digest // of its own files
	nameSafe atomic.Bool     // the name of the folder is on the disk
}

// digest remembers the hash of one of a workflow's own files. A schedule's runs share it.
type digest struct {
	mu  sync.Mutex
	sum string
}

// New returns the layout of a folder that need not exist yet.
func New(spec *workflow.Workflow, dir string) *Layout {
	l := &Layout{Spec: spec, Dir: dir, ordinals: spec.Ordinals(), digests: map[int]*digest{}}
	for i := range spec.Files {
		if spec.Files[i].Producer == workflow.NoTask {
			l.digests[i] = &digest{}
		}
	}
	return l
}

// Make makes the folder.
func (l *Layout) Make() error { return os.MkdirAll(l.Dir, 0o700) }

// Stored is the path of a file.
func (l *Layout) Stored(file int) string {
	if p := l.Spec.Files[file].Producer; p != workflow.NoTask {
		return filepath.Join(l.Dir, fmt.Sprintf("out.%d.%d", p, l.ordinals[file]))
	}
	return filepath.Join(l.Dir, fmt.Sprintf("own.%d", l.ordinals[file]))
}

// Arriving is the folder of files that are on their way to the gateway.
func (l *Layout) Arriving() string { return filepath.Join(l.Dir, "arriving") }

// Log is the path of an attempt's log, in a workflow's folder.
func Log(dir string, task, attempt int) string {
	return filepath.Join(dir, fmt.Sprintf("log.%d.%d", task, attempt))
}

// Has reports whether a file is there.
func (l *Layout) Has(file int) bool {
	_, err := os.Lstat(l.Stored(file))
	return err == nil
}

// HasOwnFiles reports whether the workflow has files that no task writes.
func (l *Layout) HasOwnFiles() bool { return len(l.digests) > 0 }

// Digest returns the hash of one of the workflow's own files, and reads that only the first time.
func (l *Layout) Digest(file int) (string, error) {
	d := l.digests[file]
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sum != "" {
		return d.sum, nil
	}
	sum, err := depot.Digest(l.Stored(file))
	if err == nil {
		d.sum = sum
	}
	return sum, err
}

// LinkSent gives a new folder the files that were sent with a schedule, without copying their bytes.
func (l *Layout) LinkSent(from *Layout) error {
	byName := map[string]int{}
	for i, f := range from.Spec.Files {
		if f.IsSent() {
			byName[f.Name] = i
		}
	}
	for i, f := range l.Spec.Files {
		if !f.IsSent() {
			continue
		}
		l.digests[i] = from.digests[byName[f.Name]]
		if err := depot.Link(from.Stored(byName[f.Name]), l.Stored(i)); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes a file, and the archive of it that a transfer may have left.
func (l *Layout) Remove(file int) {
	durable.RemoveAll(l.Stored(file))
	durable.RemoveAll(depot.Packed(l.Stored(file)))
}

// RemoveIntermediates leaves only final outputs and logs.
func (l *Layout) RemoveIntermediates() {
	durable.RemoveAll(l.Arriving())
	for i := range l.Spec.Files {
		if !l.Spec.Files[i].IsFinal() {
			l.Remove(i)
		}
	}
}

// Sync flushes some files, and the names that lead to them.
func (l *Layout) Sync(paths ...string) (err error) {
	if l.Volatile {
		return nil
	}
	for _, path := range paths {
		err = errors.Join(err, durable.SyncTree(path))
	}
	if !slices.Contains(paths, l.Dir) {
		err = errors.Join(err, durable.Sync(l.Dir))
	}
	if err != nil {
		return err
	}
	return l.SyncName()
}

// SyncName flushes the folder's own name, unless that has been done.
func (l *Layout) SyncName() error {
	if l.Volatile || l.nameSafe.Load() {
		return nil
	}
	if err := durable.Sync(filepath.Dir(l.Dir)); err != nil {
		return err
	}
	l.nameSafe.Store(true)
	return nil
}

// Results lists the final outputs of the tasks that succeeded. One that was on its way from an agent
// when the workflow was cancelled is not among them.
func (l *Layout) Results(succeeded func(task int) bool) ([]depot.Entry, error) {
	var outputs []depot.Output
	final := l.Spec.FinalOutputs()
	for k, name := range l.Spec.Names(final, nil) {
		f := &l.Spec.Files[final[k]]
		if !succeeded(f.Producer) || !l.Has(final[k]) {
			continue
		}
		producer := &l.Spec.Tasks[f.Producer]
		label := strings.Join([]string{l.Spec.Name, cmp.Or(producer.Group, producer.Name), cmp.Or(f.Written, f.Name)}, "\t")
		output := depot.Output{Entry: depot.Entry{Name: name, Stored: l.Stored(final[k]), Label: label}}
		if f.Pattern {
			output.Name, output.Pattern, output.Aside = f.Folder(name), true, workflow.FolderName(producer.Name)
		}
		outputs = append(outputs, output)
	}
	return depot.Arrange(outputs)
}
