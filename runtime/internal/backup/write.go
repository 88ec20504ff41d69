// Package backup writes a gateway's data folder to one archive, and puts one back.
//
// The archive is a gzipped tar of the folder as a stopped gateway would have it, between a
// header that states the format and a summary that shows that nothing has been cut off.
package backup

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/gzip"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

const (
	format      = 1
	headerName  = "verge-backup.json"
	summaryName = "verge-backup-summary.json"
)

type header struct {
	Format int `json:"format"`
}

// Summary says what a backup holds.
type Summary struct {
	MadeAt    time.Time `json:"made_at,omitzero"`
	Workflows int       `json:"workflows"`
	// Damaged counts the files that were left out because the gateway had no sound copy.
	Damaged int `json:"damaged_files"`
}

// writer is one backup under way.
type writer struct {
	root    string
	blobs   *blob.Store
	archive *tar.Writer
	summary Summary
	written map[tree.Blob]bool
	// linked has the names of files that have several. Published files are also blobs.
	linked map[fileID]string
}

// fileID has more than the inode, which may go to another file meanwhile.
type fileID struct {
	device, inode     uint64
	bytes, modifiedNS int64
}

// Write writes a backup of a data folder, which may be in use by the gateway that has its blobs.
func Write(out io.Writer, root string, blobs *blob.Store) error {
	compressed, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // fails only for an unknown level
	w := &writer{
		root: root, blobs: blobs, archive: tar.NewWriter(compressed), summary: Summary{MadeAt: time.Now().UTC()},
		written: map[tree.Blob]bool{}, linked: map[fileID]string{},
	}
	if err := w.writeAll(); err != nil {
		return err
	}
	return errors.Join(w.archive.Close(), compressed.Close())
}

// contents is what one commit's records name.
type contents struct {
	snapshot         *store.Snapshot
	ids              []string
	kept, unfinished []tree.Ref
}

// pin takes a snapshot, and holds all that it names before any sweep can run.
func (w *writer) pin(hold *blob.Hold) (c contents, err error) {
	census := w.blobs.Census()
	defer census.Close()
	c.snapshot, err = store.FileIn(datadir.StateIn(w.root)).Snapshot()
	if err != nil {
		return c, err
	}
	c.ids, err = c.snapshot.WorkflowIDs()
	if err == nil {
		c.kept, c.unfinished, err = c.snapshot.Refs()
	}
	if err != nil {
		return c, errors.Join(err, c.snapshot.Close())
	}
	hold.Add(slices.Concat(c.kept, c.unfinished)...)
	return c, nil
}

func (w *writer) writeAll() error {
	hold := w.blobs.Hold()
	defer hold.Release()
	c, err := w.pin(hold)
	if err != nil {
		return fmt.Errorf("reading the database: %w", err)
	}
	defer c.snapshot.Close()
	w.summary.Workflows = len(c.ids)
	if err := writeJSON(w, headerName, header{format}); err != nil {
		return err
	}
	if err := w.writeDatabase(c.snapshot); err != nil {
		return err
	}
	w.summary.Damaged, err = w.writeContent(c.kept)
	if err != nil {
		return err
	}
	if _, err := w.writeContent(c.unfinished); err != nil {
		return err
	}
	for _, name := range w.otherNames(c.ids) {
		if err := w.writeTree(name); err != nil {
			return fmt.Errorf("backing up %s: %w", name, err)
		}
	}
	return writeJSON(w, summaryName, w.summary)
}

func (w *writer) begin(name string, bytes int64) error {
	return w.archive.WriteHeader(&tar.Header{Name: name, Size: bytes, Mode: 0o600, ModTime: w.summary.MadeAt})
}

func writeJSON[T header | Summary](w *writer, name string, value T) error {
	data, err := json.Marshal(value)
	if err == nil {
		err = w.begin(name, int64(len(data)))
	}
	if err == nil {
		_, err = w.archive.Write(data)
	}
	return err
}

func (w *writer) writeDatabase(snapshot *store.Snapshot) error {
	if err := w.begin(databaseName, snapshot.Bytes); err != nil {
		return err
	}
	return errors.Join(snapshot.WritePages(w.archive), snapshot.Close())
}

// writeContent returns the number of blobs that are not there.
func (w *writer) writeContent(refs []tree.Ref) (missing int, err error) {
	visit := func(e tree.Entry) error {
		if e.Ref.Size == 0 || w.written[e.Ref.Blob] {
			return nil
		}
		f, err := w.blobs.Open(e.Ref.Blob)
		if errors.Is(err, blob.ErrMissing) {
			missing++
			return fs.SkipDir
		}
		if err != nil {
			return err
		}
		defer f.Close()
		w.written[e.Ref.Blob] = true
		return w.writeFile("state/blobs/"+e.Ref.Hash.String(), f)
	}
	walked := map[tree.Ref]bool{}
	for _, ref := range refs {
		if walked[ref] || ref.IsZero() {
			continue
		}
		walked[ref] = true
		if err := tree.Walk(w.blobs, tree.Entry{Ref: ref}, visit); err != nil {
			return 0, err
		}
	}
	return missing, nil
}

// otherNames lists what is copied as it is.
func (w *writer) otherNames(ids []string) []string {
	names := []string{api.TokenFile, "secrets", "published"}
	names = append(names, looseNames(w.root)...)
	for _, id := range ids {
		names = append(names, "state/files/"+id)
	}
	return names
}

// writeTree passes over what has gone, as the gateway may remove files meanwhile.
func (w *writer) writeTree(name string) error {
	top, err := filepath.EvalSymlinks(filepath.Join(w.root, name)) // the operator may keep it elsewhere
	if err != nil {
		return unlessGone(err)
	}
	return filepath.Walk(top, func(file string, info fs.FileInfo, err error) error {
		if err == nil {
			err = w.writeEntry(path.Join(name, file[len(top):]), file, info)
		}
		return unlessGone(err)
	})
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (w *writer) writeEntry(name, file string, info fs.FileInfo) error {
	h := headerOf(name, info)
	switch info.Mode().Type() {
	case 0:
		f, err := os.Open(file)
		if err != nil {
			return err
		}
		defer f.Close()
		return w.writeFile(name, f)
	case fs.ModeDir:
		h.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		target, err := os.Readlink(file)
		if err != nil {
			return err
		}
		h.Typeflag, h.Linkname = tar.TypeSymlink, target
	default:
		return nil
	}
	return w.archive.WriteHeader(h)
}

// headerOf keeps the time whole, as a published entry's decides which runs read it.
func headerOf(name string, info fs.FileInfo) *tar.Header {
	return &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
}

// writeFile takes a log that is growing as it is now.
func (w *writer) writeFile(name string, f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	h, stat := headerOf(name, info), info.Sys().(*syscall.Stat_t)
	id := fileID{uint64(stat.Dev), stat.Ino, info.Size(), info.ModTime().UnixNano()} //nolint:unconvert // it is narrower on macOS
	if first := w.linked[id]; first != "" {
		h.Typeflag, h.Linkname = tar.TypeLink, first
		return w.archive.WriteHeader(h)
	}
	if stat.Nlink > 1 {
		w.linked[id] = name
	}
	h.Size = info.Size()
	if err := w.archive.WriteHeader(h); err != nil {
		return err
	}
	_, err = io.CopyN(w.archive, f, h.Size)
	return err
}
