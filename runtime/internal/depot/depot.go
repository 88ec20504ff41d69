// Package depot reads and writes kept files a part at a time, so that they can cross
// the network in bounded memory and go on after a break. A folder crosses as a tar archive.
package depot

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/verge-runtime/verge/internal/durable"
)

// MaxPartBytes is the size of the largest part.
const MaxPartBytes = 2 << 20

// Whole describes what a part is of.
type Whole struct {
	Total   int64 `json:"total"`
	Folder  bool  `json:"folder,omitzero"`
	Program bool  `json:"program,omitzero"`
}

// Part is a piece of a file.
type Part struct {
	Whole
	Offset int64  `json:"offset"`
	Bytes  int64  `json:"bytes"`
	SHA256 []byte `json:"sha256"`
	Data   []byte `json:"data,omitempty"` // nil while it travels apart
}

var packing singleflight.Group

// Packed names the archive that is kept beside a folder once that has been read.
func Packed(stored string) string { return stored + ".tar" }

// Read returns up to size bytes of a file or a folder.
func Read(stored string, offset, size int64) (*Part, error) {
	info, err := os.Stat(stored)
	if err != nil {
		return nil, err
	}
	p := &Part{Whole: Whole{Folder: info.IsDir(), Program: info.Mode()&0o111 != 0}, Offset: offset}
	if p.Folder {
		if _, err, _ := packing.Do(stored, func() (any, error) { return nil, packOnce(stored) }); err != nil {
			return nil, err
		}
		stored = Packed(stored)
	}
	f, err := os.Open(stored)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if p.Total, err = f.Seek(0, io.SeekEnd); err != nil {
		return nil, err
	}
	p.Bytes = max(min(size, MaxPartBytes, p.Total-offset), 0)
	p.Data = make([]byte, p.Bytes)
	if _, err := f.ReadAt(p.Data, offset); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(p.Data)
	p.SHA256 = sum[:]
	return p, nil
}

func packOnce(stored string) error {
	if _, err := os.Stat(Packed(stored)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return durable.Replace(Packed(stored), 0o600, func(f *os.File) error {
		out := bufio.NewWriter(f)
		archive := tar.NewWriter(out)
		return cmp.Or(Pack(archive, Entry{Name: ".", Stored: stored}), archive.Close(), out.Flush())
	})
}

// Incoming gathers a file's parts, which may come in any order and more than once. It is
// safe for concurrent use.
type Incoming struct {
	Partial string // where they are gathered, on the file system that is to keep the file

	mu    sync.Mutex
	whole Whole
	got   map[int64]int64 // sizes, by offset
	bytes int64
}

// ErrDamaged is the fate of a part that does not match its checksum.
var ErrDamaged = errors.New("a part of the file does not match its checksum")

// Write stores a part, and reports whether the file is now whole.
func (in *Incoming) Write(p *Part) (complete bool, err error) {
	if sum := sha256.Sum256(p.Data); !bytes.Equal(sum[:], p.SHA256) || p.Offset < 0 || int64(len(p.Data)) > p.Total-p.Offset {
		return false, ErrDamaged
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	flags := os.O_WRONLY
	if in.got == nil || in.whole != p.Whole {
		in.got, in.bytes, in.whole, flags = map[int64]int64{}, 0, p.Whole, flags|os.O_CREATE|os.O_TRUNC
	}
	f, err := durable.Create(in.Partial, flags)
	if err == nil {
		_, err = f.WriteAt(p.Data, p.Offset)
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		in.got = nil
		return false, err
	}
	in.bytes += int64(len(p.Data)) - in.got[p.Offset]
	in.got[p.Offset] = int64(len(p.Data))
	for at := int64(0); in.bytes >= p.Total && at < p.Total; at += in.got[at] {
		if in.got[at] == 0 { // parts of two sizes overlap
			return false, nil
		}
	}
	return in.bytes >= p.Total, nil
}

// Seal flushes a file that is whole, or unpacks its folder, and returns its path, for renaming.
func (in *Incoming) Seal() (ready string, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.got = nil; !in.whole.Folder {
		mode := fs.FileMode(0o644)
		if in.whole.Program {
			mode = 0o755
		}
		return in.Partial, cmp.Or(os.Chmod(in.Partial, mode), durable.Sync(in.Partial))
	}
	ready = in.Partial + ".folder"
	f, err := os.Open(in.Partial)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if err := errors.Join(os.RemoveAll(ready), os.Remove(in.Partial), os.MkdirAll(ready, 0o755)); err != nil {
		return "", err
	}
	if _, err := Unpack(bufio.NewReader(f), ready); err != nil {
		return "", err
	}
	return ready, durable.SyncTree(ready)
}

// Discard removes what is left of the parts.
func (in *Incoming) Discard() { _, _ = os.Remove(in.Partial), os.RemoveAll(in.Partial+".folder") }

// Keep gives a sealed file its name, and flushes that.
func Keep(ready, stored string) error {
	return cmp.Or(os.Rename(ready, stored), durable.Sync(filepath.Dir(stored)))
}

// Link makes a file, or a folder of files, appear under a second name too.
func Link(stored, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return filepath.WalkDir(stored, func(at string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if d.IsDir() {
			return os.Mkdir(to+at[len(stored):], 0o755)
		} else if !d.Type().IsRegular() {
			return nil // only an operator can have put it there
		}
		return os.Link(at, to+at[len(stored):])
	})
}
