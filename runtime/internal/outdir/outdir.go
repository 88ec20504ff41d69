// Package outdir puts a workflow's results in a folder of the user's. An output replaces what
// an earlier run wrote for it, whole, the rest of that run's results are moved away, and nothing
// that Verge did not write is lost. It follows no link within the folder, whether that was there
// before or has come in the archive.
package outdir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Delivery is what Deliver has done.
type Delivery struct {
	Paths   []string // of the files and links that it wrote
	Entries int      // counts those, and the folders
	// SetAside, if not empty, is the folder to which it moved the user's own files that were in the way.
	SetAside string
	// Earlier, if not empty, is the folder to which it moved an earlier run's results that this run has not replaced.
	Earlier string
}

// Deliver unpacks an archive into a folder, which it makes only if there is something to put in
// it. The folder changes only once all of the archive has arrived.
func Deliver(archive io.Reader, dir string, run Run) (Delivery, error) {
	unique := strings.ToLower(rand.Text()[:8])
	d := delivery{dir: dir, incoming: ".verge-incoming-" + unique, aside: "verge-replaced-" + unique, earlier: "verge-earlier-" + unique}
	defer os.RemoveAll(filepath.Join(dir, d.incoming))
	entries, err := unpack(archive, filepath.Join(dir, d.incoming))
	if err != nil {
		return Delivery{}, err
	}
	if len(entries) == 0 && !hasManifest(dir) {
		return Delivery{}, nil
	}
	d.root, err = os.OpenRoot(dir)
	if err != nil {
		return Delivery{}, err
	}
	defer d.root.Close()
	d.Entries = len(entries)
	d.folders = folders{d.root, map[string]attributes{}}
	if err := d.replace(entries, run); err != nil {
		return d.Delivery, fmt.Errorf("writing to %s: %w", dir, err)
	}
	return d.Delivery, nil
}

type delivery struct {
	Delivery
	dir                      string
	root                     *os.Root
	incoming, aside, earlier string // within root
	folders                  folders
	record                   manifest
}

func (d *delivery) replace(entries []entry, run Run) (err error) {
	lock, err := d.root.Open(".")
	if err != nil {
		return err
	}
	defer lock.Close()
	_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX) // a network file system may have no locks
	d.record, err = readManifest(d.root)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.folders.leave()) }()
	arrived := newArrival(entries)
	arrived.superseded = d.record.supersede(run, slices.Sorted(maps.Keys(arrived.outputs)))
	entries = slices.DeleteFunc(entries, d.isUsersFolder)
	if err := d.removeOutdated(arrived); err != nil {
		return err
	}
	for _, e := range entries {
		d.record.add(e)
	}
	// The record goes first, so that a crash leaves no file of Verge's that it does not know.
	if err := d.record.write(d.dir); err != nil {
		return err
	}
	for _, e := range entries {
		if err := d.install(e); err != nil {
			return err
		}
	}
	return nil
}

// isUsersFolder reports whether a folder is there already, and not as an output. It then keeps its mode.
func (d *delivery) isUsersFolder(e entry) bool {
	return e.kind == tree.Folder && !d.record.has(e.name) && d.folders.enter(e.name)
}

// arrival is what an archive is going to take the place of.
type arrival struct {
	outputs    map[escaped]bool
	superseded map[escaped]bool // the outputs of earlier runs of its workflow
	whole      map[string]bool  // the paths that are replaced with all that they hold
	folders    map[string]bool
}

func newArrival(entries []entry) arrival {
	a := arrival{outputs: map[escaped]bool{}, whole: map[string]bool{}, folders: map[string]bool{}}
	for _, e := range entries {
		a.outputs[escaped(e.label)] = e.label != ""
		if e.kind == tree.Folder {
			a.folders[e.name] = true
		}
		if e.kind != tree.Folder || !e.isOfPattern() {
			a.whole[e.name] = true
		}
		for dir := path.Dir(e.name); dir != "."; dir = path.Dir(dir) {
			a.folders[dir] = true
		}
	}
	return a
}

// spares returns the outputs for whose sake something that was written earlier is to stay.
func (a arrival) spares(name string, old written) []escaped {
	if isWithin(name, a.whole) || a.folders[name] && old.Kind != tree.Folder {
		return nil
	}
	return slices.DeleteFunc(old.Outputs, func(output escaped) bool { return a.outputs[output] })
}

// removeOutdated removes what earlier runs wrote for the outputs that have arrived, or in their
// way, and retires the workflow's other results. What the user has changed since
// is the user's, and stays.
func (d *delivery) removeOutdated(a arrival) error {
	for _, key := range deepestFirst(d.record.Files) {
		name, old := string(key), d.record.Files[key]
		old.Outputs = a.spares(name, old)
		isReplaced := len(old.Outputs) == 0
		old.Outputs = slices.DeleteFunc(old.Outputs, func(output escaped) bool { return a.superseded[output] })
		if len(old.Outputs) > 0 {
			d.record.Files[key] = old
			continue
		}
		delete(d.record.Files, key)
		takeAway := d.retire
		if isReplaced {
			takeAway = d.root.Remove
		}
		if err := d.remove(name, old, a, takeAway); err != nil {
			return err
		}
	}
	return nil
}

// remove also removes the folders that were there only to lead to it, unless they are needed again.
func (d *delivery) remove(name string, old written, a arrival, takeAway func(name string) error) error {
	if !d.folders.enter(path.Dir(name)) || !old.isAt(d.root, name) {
		return nil
	}
	if old.Kind != tree.Folder {
		if err := takeAway(name); err != nil {
			return err
		}
		name = path.Dir(name)
	}
	for !d.record.has(name) && !a.folders[name] && d.folders.removeIfEmpty(name) {
		name = path.Dir(name)
	}
	return nil
}

func (d *delivery) install(e entry) error {
	if e.kind == tree.Folder {
		if err := d.makeFolder(e.name); err != nil {
			return err
		}
		d.folders.leaveWith(e.name, e.mode, e.modTime)
		return nil
	}
	if err := d.makeFolder(path.Dir(e.name)); err != nil {
		return err
	}
	_, err := d.root.Lstat(e.name)
	if err == nil && !d.record.Files[escaped(e.name)].isAt(d.root, e.name) {
		if err := d.setAside(e.name); err != nil {
			return err
		}
	}
	d.Paths = append(d.Paths, filepath.Join(d.dir, e.name))
	return d.root.Rename(path.Join(d.incoming, e.staged), e.name)
}

func (d *delivery) makeFolder(name string) error {
	if d.folders.enter(name) {
		return nil
	}
	if err := d.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	err := d.root.Mkdir(name, 0o755)
	if errors.Is(err, fs.ErrExist) {
		if err := d.setAside(name); err != nil {
			return err
		}
		err = d.root.Mkdir(name, 0o755)
	}
	d.folders.enter(name)
	return err
}

func (d *delivery) setAside(name string) error {
	d.SetAside = filepath.Join(d.dir, d.aside)
	return d.moveInto(d.aside, name)
}

// moveInto keeps what it moves from other users, since the folder that it was in may have.
func (d *delivery) moveInto(folder, name string) error {
	to := path.Join(folder, name)
	if err := d.root.MkdirAll(path.Dir(to), 0o700); err != nil {
		return err
	}
	return d.folders.move(name, to)
}
