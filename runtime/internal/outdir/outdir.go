// Package outdir puts a workflow's results in a folder of the user's. An output replaces what
// an earlier run wrote for it, whole, and nothing that Verge did not write is lost.
package outdir

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/verge-runtime/verge/runtime/internal/depot"
)

// Delivery is what Deliver has done.
type Delivery struct {
	Paths []string // of the files that it wrote
	// SetAside, if not empty, is the folder to which it moved the user's own files that were in the way.
	SetAside string
}

// Deliver unpacks an archive into a folder, which it makes only if there is something to put in
// it. The folder changes only once all of the archive has arrived.
func Deliver(archive io.Reader, dir string) (Delivery, error) {
	unique := strings.ToLower(rand.Text()[:8])
	d := delivery{dir: dir, incoming: ".verge-incoming-" + unique, aside: "verge-replaced-" + unique}
	defer os.RemoveAll(filepath.Join(dir, d.incoming))
	entries, err := depot.Unpack(archive, filepath.Join(dir, d.incoming))
	if err != nil || len(entries) == 0 {
		return Delivery{}, err
	}
	if d.root, err = os.OpenRoot(dir); err != nil {
		return Delivery{}, err
	}
	defer d.root.Close()
	if err := d.replace(entries); err != nil {
		return d.Delivery, fmt.Errorf("writing to %s: %w", dir, err)
	}
	return d.Delivery, nil
}

type delivery struct {
	Delivery
	dir             string
	root            *os.Root
	incoming, aside string // within root
}

func (d *delivery) replace(entries []depot.Unpacked) error {
	lock, err := d.root.Open(".")
	if err != nil {
		return err
	}
	defer lock.Close()
	_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX) // a network file system may have no locks
	record, err := readManifest(d.root)
	if err != nil {
		return err
	}
	if err := d.removeOutdated(&record, entries); err != nil {
		return err
	}
	for _, e := range entries {
		if err := record.add(d.root, e, path.Join(d.incoming, e.Name)); err != nil {
			return err
		}
	}
	// The record goes first, so that a crash leaves no file of Verge's that it does not know.
	if err := record.write(d.dir); err != nil {
		return err
	}
	for _, e := range entries {
		if err := d.install(e, record.Files[e.Name]); err != nil {
			return err
		}
	}
	return nil
}

// removeOutdated removes what earlier runs wrote for the outputs that have arrived, or in their
// way. What the user has changed since is the user's, and stays.
func (d *delivery) removeOutdated(record *manifest, entries []depot.Unpacked) error {
	labels, names, folders := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, e := range entries {
		labels[e.Label], names[e.Name] = e.Label != "", true
		for dir := path.Dir(e.Name); dir != "."; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	for _, name := range record.deepestFirst() {
		old := record.Files[name]
		if !labels[old.Output] && !isWithin(name, names) && (!folders[name] || old.isFolder()) {
			continue
		}
		delete(record.Files, name)
		if !old.isAt(d.root, name) {
			continue
		}
		if err := d.root.Remove(name); err != nil && !old.isFolder() {
			return err
		}
		d.removeEmptyFolders(path.Dir(name))
	}
	return nil
}

func (d *delivery) removeEmptyFolders(dir string) {
	for ; dir != "."; dir = path.Dir(dir) {
		if info, err := d.root.Lstat(dir); err != nil || !info.IsDir() || d.root.Remove(dir) != nil {
			return
		}
	}
}

func isWithin(name string, names map[string]bool) bool {
	for ; name != "."; name = path.Dir(name) {
		if names[name] {
			return true
		}
	}
	return false
}

func (d *delivery) install(e depot.Unpacked, file written) error {
	if e.IsFolder {
		return d.makeFolder(e.Name)
	}
	if err := d.makeFolder(path.Dir(e.Name)); err != nil {
		return err
	}
	if _, err := d.root.Lstat(e.Name); err == nil && !file.isAt(d.root, e.Name) {
		if err := d.setAside(e.Name); err != nil {
			return err
		}
	}
	d.Paths = append(d.Paths, filepath.Join(d.dir, e.Name))
	return d.root.Rename(path.Join(d.incoming, e.Name), e.Name)
}

func (d *delivery) makeFolder(name string) error {
	if info, err := d.root.Stat(name); err == nil && info.IsDir() {
		return nil
	}
	if err := d.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	err := d.root.Mkdir(name, 0o755)
	if errors.Is(err, fs.ErrExist) {
		return cmp.Or(d.setAside(name), d.root.Mkdir(name, 0o755))
	}
	return err
}

func (d *delivery) setAside(name string) error {
	to := path.Join(d.aside, name)
	if err := d.root.MkdirAll(path.Dir(to), 0o755); err != nil {
		return err
	}
	d.SetAside = filepath.Join(d.dir, d.aside)
	return d.root.Rename(name, to)
}
