package depot

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// labelRecord is the PAX record of an entry's Label. Unlike one of Verge's own, tar passes over it without a warning.
const labelRecord = "comment"

// Pack adds a file, or a folder and all that it holds, to an archive.
func Pack(archive *tar.Writer, e Entry) error { return pack(archive, e, true) }

// Digest identifies the names, modes and content of a file or a folder.
func Digest(stored string) (string, error) {
	sum := sha256.New()
	err := pack(tar.NewWriter(sum), Entry{Name: ".", Stored: stored}, false)
	return hex.EncodeToString(sum.Sum(nil)), err
}

func pack(archive *tar.Writer, e Entry, withTimes bool) error {
	return filepath.Walk(e.Stored, func(at string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		header := &tar.Header{Name: path.Join(e.Name, at[len(e.Stored):]), Mode: int64(info.Mode().Perm())}
		if e.Label != "" {
			header.PAXRecords = map[string]string{labelRecord: e.Label}
		}
		if withTimes {
			header.ModTime = info.ModTime()
		}
		if info.IsDir() {
			header.Typeflag = tar.TypeDir
			return archive.WriteHeader(header)
		}
		f, err := os.Open(at)
		if err != nil {
			return err
		}
		defer f.Close()
		header.Size = info.Size()
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = io.Copy(archive, f)
		return err
	})
}

// Unpacked is a file or a folder that Unpack has written.
type Unpacked struct {
	Name, Label string
	IsFolder    bool
}

// Unpack writes an archive into a new folder, which it makes only if there is something to
// put in it, and lists what it wrote. It makes no links, and nothing outside the folder.
func Unpack(archive io.Reader, dir string) (written []Unpacked, err error) {
	var root *os.Root
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return written, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading the archive: %w", err)
		}
		if root == nil {
			if err := os.MkdirAll(dir, 0o755); err != nil {
				return nil, err
			}
			if root, err = os.OpenRoot(dir); err != nil {
				return nil, err
			}
			defer root.Close()
		}
		switch {
		case header.Typeflag == tar.TypeDir:
			err = root.MkdirAll(header.Name, 0o755)
		case header.Typeflag != tar.TypeReg || header.PAXRecords["GNU.sparse.major"]+header.PAXRecords["GNU.sparse.map"] != "":
			err = fmt.Errorf("%s is neither a plain file nor a folder", header.Name)
		default:
			err = unpackFile(root, header, entries)
		}
		if err != nil {
			return nil, fmt.Errorf("writing to %s: %w", dir, err)
		}
		written = append(written, Unpacked{path.Clean(header.Name), header.PAXRecords[labelRecord], header.Typeflag == tar.TypeDir})
	}
}

func unpackFile(root *os.Root, header *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(header.Name), 0o755); err != nil {
		return err
	}
	f, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}
