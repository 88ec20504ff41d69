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

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/gzip"
)

// Verify reads a backup to its end.
func Verify(in io.Reader) (Summary, error) {
	return read(in, func(*tar.Header, io.Reader) error { return nil })
}

// read visits each file of a backup, or of a gzipped tar that has no header and so no summary.
func read(in io.Reader, visit func(*tar.Header, io.Reader) error) (summary Summary, err error) {
	const mostJSONBytes = 1 << 16
	plain, err := gzip.NewReader(in)
	if err != nil {
		return summary, fmt.Errorf("it is not a gzipped tar archive: %w", err)
	}
	var stated header
	for archive := tar.NewReader(plain); err == nil; {
		var h *tar.Header
		h, err = archive.Next()
		switch {
		case err != nil:
		case h.Name == headerName:
			err = json.UnmarshalRead(io.LimitReader(archive, mostJSONBytes), &stated)
		case stated.Format > format:
			return summary, fmt.Errorf("its format is version %d, newer than this Verge's %d; upgrade Verge", stated.Format, format)
		case h.Name == summaryName:
			err = json.UnmarshalRead(io.LimitReader(archive, mostJSONBytes), &summary)
		default:
			err = visit(h, archive)
		}
	}
	if errors.Is(err, io.EOF) {
		_, err = io.Copy(io.Discard, plain) // the checksum is at the very end
	}
	if err == nil && stated.Format > 0 && summary.MadeAt.IsZero() {
		err = io.ErrUnexpectedEOF
	}
	if _, ofDisk := errors.AsType[syscall.Errno](err); err != nil && !ofDisk {
		err = fmt.Errorf("it is damaged or cut short: %w", err)
	}
	return summary, err
}

// unpack writes an archive's files into an empty folder, and never outside it.
func unpack(in io.Reader, dir string) (Summary, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Summary{}, err
	}
	defer root.Close()
	var folders []*tar.Header
	summary, err := read(in, func(h *tar.Header, content io.Reader) error {
		h.Name = path.Clean(strings.TrimLeft(h.Name, "/"))
		if h.Typeflag == tar.TypeDir {
			folders = append(folders, h)
		}
		return unpackOne(root, h, content)
	})
	// Filling a folder changes its time, and its mode may forbid that.
	for _, h := range slices.Backward(folders) {
		if err == nil {
			err = setAttributes(root, h)
		}
	}
	return summary, err
}

func unpackOne(root *os.Root, h *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(h.Name), 0o700); err != nil {
		return err
	}
	switch h.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(h.Name, 0o700)
	case tar.TypeLink:
		return root.Link(strings.TrimLeft(h.Linkname, "/"), h.Name)
	case tar.TypeSymlink:
		return root.Symlink(h.Linkname, h.Name)
	case tar.TypeReg, tar.TypeGNUSparse:
		f, err := root.OpenFile(h.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Close(), setAttributes(root, h))
	}
	return nil
}

func setAttributes(root *os.Root, h *tar.Header) error {
	return errors.Join(root.Chmod(h.Name, fs.FileMode(h.Mode).Perm()), root.Chtimes(h.Name, h.ModTime, h.ModTime))
}
