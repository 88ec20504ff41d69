package outdir

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// LabelRecord is the PAX record that names the output which an entry is part of, alike in every run: the
// workflow, the task and the output, with tabs between. Unlike a record of Verge's own, tar passes over
// it without a warning.
const LabelRecord = "comment"

// entry is a file, a link or a folder of an archive.
type entry struct {
	name, label string
	kind        tree.Kind
	mode        fs.FileMode
	modTime     time.Time // zero for whenever it is made
	sum         tree.Hash // of a file's content, or a link's target
	staged      string    // the name under which a file or a link waits
}

// isOfPattern reports whether it is one of a pattern's matches, whose folders other outputs may share.
func (e entry) isOfPattern() bool {
	return workflow.IsPattern(e.label[strings.LastIndex(e.label, "\t")+1:])
}

// unpack reads all of an archive, and makes its files and links in a new folder. They lie side by side there,
// each under a number, so no name in the archive can lead a write anywhere. It makes the folder, and those
// above it, only if the archive holds something.
func unpack(archive io.Reader, staging string) (entries []entry, err error) {
	reader := tar.NewReader(archive)
	kinds := places{".": tree.Folder}
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err != nil {
			return nil, fmt.Errorf("reading the archive: %w", err)
		}
		e, err := newEntry(header)
		if err == nil {
			err = kinds.take(e.name, e.kind)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the archive: %q %w", header.Name, err)
		}
		if e.name == "." {
			continue
		}
		if len(entries) == 0 {
			if err := makeStaging(staging); err != nil {
				return nil, err
			}
		}
		e.staged = strconv.Itoa(len(entries))
		if err := e.stage(filepath.Join(staging, e.staged), header.Linkname, reader); err != nil {
			return nil, fmt.Errorf("unpacking %s: %w", e.name, err)
		}
		entries = append(entries, e)
	}
}

func makeStaging(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	return os.Mkdir(dir, 0o700)
}

var tarKinds = map[byte]tree.Kind{tar.TypeReg: tree.File, tar.TypeDir: tree.Folder, tar.TypeSymlink: tree.Link}

func newEntry(header *tar.Header) (entry, error) {
	e := entry{
		name: path.Clean(header.Name), label: header.PAXRecords[LabelRecord],
		kind: tarKinds[header.Typeflag], mode: header.FileInfo().Mode().Perm(),
	}
	if !header.ModTime.Equal(time.Unix(0, 0)) {
		e.modTime = header.ModTime
	}
	top, _, _ := strings.Cut(e.name, "/")
	isSparse := header.PAXRecords["GNU.sparse.major"]+header.PAXRecords["GNU.sparse.map"] != ""
	switch {
	case e.kind == "" || isSparse:
		return e, errors.New("is not a plain file, a folder or a link")
	case !tree.IsLocal(e.name):
		return e, errors.New("is not a path within the folder")
	case strings.EqualFold(top, manifestName):
		return e, errors.New("has the name of Verge's own record; give the output another")
	}
	return e, nil
}

// places holds what an archive has so far, by path.
type places map[string]tree.Kind

// take refuses a path that is taken, or that lies within a file or a link. A folder may come again.
func (p places) take(name string, kind tree.Kind) error {
	for ; p[name] == ""; name, kind = path.Dir(name), tree.Folder {
		p[name] = kind
	}
	if p[name] != tree.Folder || kind != tree.Folder {
		return fmt.Errorf("clashes with the %s %q", p[name], name)
	}
	return nil
}

func (e *entry) stage(at, target string, content io.Reader) (err error) {
	switch e.kind {
	case tree.Folder:
		return nil
	case tree.Link:
		e.sum = sha256.Sum256([]byte(target))
		err = os.Symlink(target, at)
	case tree.File:
		e.sum, err = writeFile(at, e.mode, content)
	}
	if err != nil || e.modTime.IsZero() {
		return err
	}
	stamp := unix.NsecToTimespec(e.modTime.UnixNano())
	return unlessUnsupported(unix.UtimesNanoAt(unix.AT_FDCWD, at, []unix.Timespec{stamp, stamp}, unix.AT_SYMLINK_NOFOLLOW))
}

func writeFile(at string, mode fs.FileMode, content io.Reader) (tree.Hash, error) {
	f, err := os.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return tree.Hash{}, err
	}
	sum, err := hashOf(io.TeeReader(content, f))
	return sum, errors.Join(err, unlessUnsupported(f.Chmod(mode)), f.Close())
}

// unlessUnsupported lets results go to a file system that keeps no modes or times, such as a memory stick's.
func unlessUnsupported(err error) error {
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EPERM) {
		return nil
	}
	return err
}
