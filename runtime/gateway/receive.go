package gateway

import (
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/verge-runtime/verge/runtime/internal/layout"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
)

// maxSentFiles bounds the files within the folders that a workflow names.
const maxSentFiles = 10_000

// receive reads the workflow's own files into the digest and, to keep them, onto the disk.
func (a *Admission) receive(s *layout.Layout, r Request, digest hash.Hash, keep bool) error {
	declared, arrived := map[string]int{}, map[string]bool{}
	for i, f := range s.Spec.Files {
		if f.IsSent() {
			declared[f.Name] = i
		}
	}
	left, tooMuch := a.g.config.Limits.FilesBytes, refusal.TooLarge.Errorf("the workflow's files pass the limit of %d bytes or %d files", a.g.config.Limits.FilesBytes, maxSentFiles)
	if spare, err := a.g.folder.spareBytes(); keep && err == nil && spare < left {
		left, tooMuch = spare, refusal.ErrDiskFull
	}
	for count := 0; r.NextFile != nil; count++ {
		name, content, err := r.NextFile()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		name = path.Clean(name)
		top := name
		for _, ok := declared[top]; !ok; _, ok = declared[top] {
			if top = path.Dir(top); top == "." || !filepath.IsLocal(name) {
				return refusal.Invalid.Errorf("%s: file %q was sent, but is not among its files", r.Source, name)
			}
		}
		arrived[top] = true
		content = io.TeeReader(io.LimitReader(content, left+1), digest)
		var size int64
		if keep {
			size, err = createFile(s.Stored(declared[top])+name[len(top):], content)
		} else {
			size, err = io.Copy(io.Discard, content)
		}
		fmt.Fprintf(digest, "%q%d", name, size)
		switch left -= size; {
		case errors.Is(err, os.ErrExist) || errors.Is(err, syscall.ENOTDIR):
			return refusal.Invalid.Errorf("%s: file %q was sent twice", r.Source, name)
		case err != nil:
			return err
		case left < 0 || count >= maxSentFiles:
			return tooMuch
		}
	}
	for _, f := range s.Spec.Files {
		if f.IsSent() && !arrived[f.Name] {
			return refusal.Invalid.Errorf("%s: file %q is among its files, but was not sent; verge submit sends them", r.Source, f.Name)
		}
	}
	return nil
}

// createFile makes every file a program, since HTTP carries no modes and a workflow's
// own files are often scripts.
func createFile(path string, content io.Reader) (int64, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return 0, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(f, content)
	return size, errors.Join(err, f.Close())
}
