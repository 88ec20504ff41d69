package health

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"slices"
	"syscall"

	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
)

// Disk is where a machine keeps its state and runs its tasks.
type Disk interface {
	// FreeBytes is quick, and may be a little out of date.
	FreeBytes() int64
	// Examine measures it. With mayWrite it also tries a write, as not every fault shows without.
	Examine(mayWrite bool) Reading
}

// Reading is the state of a Disk.
type Reading struct {
	datadir.Space
	Err error // of the measurement, or of the write
}

// fullBytes is far below the reserve, in which work that has been accepted is still to finish.
const fullBytes = 1 << 20

// fault asks twice the room of a disk that was short of it, so that one at the edge does not come and go.
func (r *Reading) fault(was control.DiskFault) control.DiskFault {
	leastBytes := min(fullBytes, r.ReserveBytes/2)
	if was.IsShortage() {
		leastBytes *= 2
	}
	isShort := r.FreeBytes < leastBytes || isNoRoom(r.Err)
	switch {
	case r.ReadOnly || errors.Is(r.Err, syscall.EROFS):
		return control.DiskReadOnly
	case isShort && r.ShortOfInodes:
		return control.DiskOutOfInodes
	case isShort:
		return control.DiskFull
	case r.Err != nil:
		return control.DiskUnwritable
	}
	return ""
}

// isNoRoom reports whether an error comes of a full disk, or of a quota.
func isNoRoom(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// Folder is the Disk of a data folder, whose attempts may run on another file system than it is on.
// Only one Examine may run at a time.
type Folder struct {
	Dir *datadir.Dir
	Log *slog.Logger

	isFailing bool
}

// FreeBytes is 0 if it is not known, so that any room is more.
func (f *Folder) FreeBytes() int64 {
	least := int64(math.MaxInt64)
	for _, gauge := range f.Dir.Gauges() {
		space, _ := gauge.Recent()
		least = min(least, space.FreeBytes)
	}
	return least
}

// Examine also brings back the folder for attempts, if that could not be made at the start or has been cleaned away.
func (f *Folder) Examine(mayWrite bool) Reading {
	var err error
	if mayWrite {
		err = f.Dir.MakeWork()
	}
	if mayWrite && err == nil {
		err = tryWriting(f.Dir.State(), f.Dir.Work)
	}
	r := measure(f.Dir.Gauges(), err)
	if r.Err != nil && !f.isFailing {
		f.Log.Error("this machine's disk cannot be written, so it gets no tasks until it can", "error", r.Err)
	}
	f.isFailing = r.Err != nil
	return r
}

// Diagnose returns the fault that a gateway or an agent would find with a data folder, which may be in use. It makes
// and mends nothing, since it may run as another user.
func Diagnose(root string) error {
	dir, err := datadir.Peek(root)
	if err != nil {
		return err
	}
	folders := slices.DeleteFunc([]string{dir.State(), dir.Work}, isAbsent)
	r := measure(dir.Gauges(), tryWriting(folders...))
	fault := r.fault("")
	switch {
	case fault == "":
		return nil
	case r.Err == nil:
		return fmt.Errorf("a node gets no tasks while its disk is %s", fault)
	}
	return fmt.Errorf("a node gets no tasks while its disk is %s: %w", fault, r.Err)
}

func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// measure gives the worst of some file systems.
func measure(gauges []*datadir.Gauge, writeErr error) Reading {
	r := Reading{Space: datadir.Space{FreeBytes: math.MaxInt64}, Err: writeErr}
	for _, gauge := range gauges {
		space, err := gauge.Measure()
		r.Err = errors.Join(r.Err, err)
		if !r.ReadOnly && (space.ReadOnly || space.FreeBytes < r.FreeBytes) {
			r.Space = space
		}
	}
	return r
}

func tryWriting(dirs ...string) error {
	for _, dir := range dirs {
		if err := writeProbe(dir); err != nil {
			return err
		}
	}
	return nil
}

// writeProbe flushes nothing, so that it seldom reaches the card.
func writeProbe(dir string) error {
	f, err := os.CreateTemp(dir, ".probe")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(make([]byte, 4096))
	return errors.Join(err, f.Close())
}
