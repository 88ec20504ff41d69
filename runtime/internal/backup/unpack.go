package backup

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/verge-runtime/verge/runtime/internal/datadir"
)

// unpacker writes an archive's files into an empty folder, and never outside it. A file that the data
// folder already has becomes a hard link to that, so it takes no room.
type unpacker struct {
	into, live *os.Root
	folders    []*tar.Header
	// isFull is set once the disk is. The rest of the archive is then only measured.
	isFull      bool
	neededBytes int64
}

func unpack(in io.Reader, dir, dataDir string) (summary Summary, err error) {
	space, err := datadir.SpaceOf(dir)
	if err != nil {
		return summary, err
	}
	u := &unpacker{}
	u.into, err = os.OpenRoot(dir)
	if err != nil {
		return summary, err
	}
	defer u.into.Close()
	u.live, err = os.OpenRoot(dataDir)
	if err != nil {
		return summary, err
	}
	defer u.live.Close()
	summary, err = read(in, u.visit)
	if err == nil && u.isFull {
		err = noRoom(u.neededBytes, space.FreeBytes)
	}
	// Filling a folder changes its time, and its mode may forbid that.
	for _, h := range slices.Backward(u.folders) {
		if err == nil {
			err = u.setAttributes(h)
		}
	}
	return summary, err
}

func noRoom(neededBytes, freeBytes int64) error {
	const marginBytes = 1 << 20 // for checking the database, and moving things into place
	neededBytes = max(neededBytes, freeBytes) + marginBytes
	return fmt.Errorf("the disk is too full: the backup needs about %s for what the data folder lacks, and %s is free. "+
		"Free some space, or restore to another disk. If you need nothing that is newer than the backup, you can delete the data folder first",
		humanize.IBytes(uint64(neededBytes)), humanize.IBytes(uint64(freeBytes)))
}

func (u *unpacker) visit(h *tar.Header, content io.Reader) (err error) {
	const blockBytes = 4096
	h.Name = path.Clean(strings.TrimLeft(h.Name, "/"))
	twin := u.openTwin(h)
	if twin != nil {
		defer twin.Close()
	}
	isLinked := twin != nil || h.Typeflag == tar.TypeLink
	if !u.isFull {
		isLinked, err = u.write(h, content, twin)
	}
	if !isLinked {
		u.neededBytes += max((h.Size+blockBytes-1)/blockBytes, 1) * blockBytes
	}
	if errors.Is(err, syscall.ENOSPC) {
		u.isFull, err = true, nil
	}
	return err
}

// openTwin returns the file of the data folder that may be the same as one in the archive, or nil.
func (u *unpacker) openTwin(h *tar.Header) *os.File {
	for _, folder := range []string{"state/blobs/", "state/files/", "published/"} {
		_, within, found := strings.Cut("/"+h.Name, "/"+folder) // tar may have put any folders in front
		if !found || h.Typeflag != tar.TypeReg {
			continue
		}
		info, err := u.live.Lstat(folder + within)
		if err != nil || !info.Mode().IsRegular() || info.Size() != h.Size {
			continue
		}
		if folder == "state/blobs/" || hasAttributes(info, h) { // those of a blob mean nothing
			twin, _ := u.live.Open(folder + within) // then the archive's is used
			return twin
		}
	}
	return nil
}

// hasAttributes allows for tar, which keeps whole seconds.
func hasAttributes(info fs.FileInfo, h *tar.Header) bool {
	isAsOld := info.ModTime().Equal(h.ModTime) || info.ModTime().Truncate(time.Second).Equal(h.ModTime)
	return isAsOld && info.Mode().Perm() == fs.FileMode(h.Mode).Perm()
}

func (u *unpacker) write(h *tar.Header, content io.Reader, twin *os.File) (isLinked bool, err error) {
	if err := u.into.MkdirAll(path.Dir(h.Name), 0o700); err != nil {
		return false, err
	}
	switch h.Typeflag {
	case tar.TypeDir:
		u.folders = append(u.folders, h)
		return false, u.into.MkdirAll(h.Name, 0o700)
	case tar.TypeLink:
		return u.writeLink(h)
	case tar.TypeSymlink:
		return false, u.into.Symlink(h.Linkname, h.Name)
	case tar.TypeReg, tar.TypeGNUSparse:
		if twin != nil {
			return u.reuse(h, content, twin)
		}
		return false, u.writeFile(h, content)
	}
	return false, nil
}

// writeLink makes a copy if the target is a blob that has since been given another mode or time, as all its names share those.
func (u *unpacker) writeLink(h *tar.Header) (isLinked bool, err error) {
	target := strings.TrimLeft(h.Linkname, "/")
	info, err := u.into.Lstat(target)
	if err != nil {
		return false, err
	}
	if !info.Mode().IsRegular() || hasAttributes(info, h) {
		return true, u.into.Link(target, h.Name)
	}
	f, err := u.into.Open(target)
	if err != nil {
		return false, err
	}
	defer f.Close()
	h.Size = info.Size()
	return false, u.writeFile(h, f)
}

// reuse links to the twin if every byte of it is right.
func (u *unpacker) reuse(h *tar.Header, content io.Reader, twin *os.File) (isLinked bool, err error) {
	sameBytes, rest, err := compare(content, twin)
	if err != nil {
		return false, err
	}
	if sameBytes == h.Size && u.linkTo(twin, h.Name) == nil {
		return true, nil
	}
	return false, u.writeFile(h, io.MultiReader(io.NewSectionReader(twin, 0, sameBytes), rest))
}

func (u *unpacker) linkTo(twin *os.File, name string) error {
	dir, err := u.into.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Linkat(unix.AT_FDCWD, twin.Name(), int(dir.Fd()), path.Base(name), 0)
}

func (u *unpacker) writeFile(h *tar.Header, content io.Reader) error {
	f, err := u.into.OpenFile(h.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close(), u.setAttributes(h))
}

func (u *unpacker) setAttributes(h *tar.Header) error {
	return errors.Join(u.into.Chmod(h.Name, fs.FileMode(h.Mode).Perm()), u.into.Chtimes(h.Name, h.ModTime, h.ModTime))
}
