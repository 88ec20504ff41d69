package datadir

import (
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
)

// A database that has been closed needs room for its log before it can be opened again, and retention can
// free nothing until then. The reserve is a file that holds that room. Its dot keeps it out of backups.
const (
	reserveName      = ".reserve"
	reserveFileBytes = 512 << 10
)

// IsFull reports whether the disk of a folder has too little room for a start.
func IsFull(dir string) bool {
	space, err := SpaceOf(dir)
	return err == nil && space.FreeBytes < reserveFileBytes
}

func (d *Dir) reserve() string { return filepath.Join(d.State(), reserveName) }

// FillReserve takes as much of the room for the next start as the disk has.
func (d *Dir) FillReserve() {
	f, err := os.OpenFile(d.reserve(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return // a start needs it only on a full disk, and then says so
	}
	defer f.Close()
	info, err := f.Stat()
	if err == nil {
		_, _ = io.CopyN(f, rand.Reader, reserveFileBytes-info.Size()) // zeros would take no room on a disk that compresses
	}
}

func (d *Dir) releaseReserveIfFull() {
	if IsFull(d.Root) {
		_ = os.Remove(d.reserve()) // there may be none
	}
}
