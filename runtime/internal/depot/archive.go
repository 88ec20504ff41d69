package depot

import (
	"archive/tar"
	"crypto/rand"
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

// Pack adds a file, or a folder and all that it holds, to an archive under a name.
func Pack(archive *tar.Writer, stored, name string) error { return pack(archive, stored, name, true) }

// Digest identifies the names, modes and content of a file or a folder.
func Digest(stored string) (string, error) {
	sum := sha256.New()
	err := pack(tar.NewWriter(sum), stored, ".", false)
	return hex.EncodeToString(sum.Sum(nil)), err
}

func pack(archive *tar.Writer, stored, name string, withTimes bool) error {
	return filepath.Walk(stored, func(at string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		header := &tar.Header{Name: path.Join(name, at[len(stored):]), Mode: int64(info.Mode().Perm())}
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

// Unpack writes an archive into a folder, which it makes only if there is something to
// put in it, and returns the files' paths. It makes no links, and nothing outside the folder.
func Unpack(archive io.Reader, dir string) (paths []string, err error) {
	var root *os.Root
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return paths, nil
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
			err, paths = unpackFile(root, header, entries), append(paths, filepath.Join(dir, header.Name))
		}
		if err != nil {
			return nil, fmt.Errorf("writing to %s: %w", dir, err)
		}
	}
}

// unpackFile replaces a file only once all of the new one is there.
func unpackFile(root *os.Root, header *tar.Header, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(header.Name), 0o755); err != nil {
		return err
	}
	partial := filepath.Join(filepath.Dir(header.Name), ".verge-"+rand.Text())
	f, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, header.FileInfo().Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err = errors.Join(err, f.Close()); err == nil {
		err = root.Rename(partial, header.Name)
	}
	if err != nil {
		return errors.Join(err, root.Remove(partial))
	}
	return nil
}
