package upload

import (
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// NextFile returns each of some files in turn, by its path from the workflow's folder, and then io.EOF.
type NextFile func() (name string, content io.Reader, err error)

// FromParts reads files that come whole, as the parts of a plain form do. It writes them to the
// digest in the way that every release has, so that the idempotency keys which those stored still match.
func (r *Receiver) FromParts(next NextFile, digest io.Writer) ([]tree.Entry, error) {
	declared := map[string]bool{}
	for _, name := range Names(r.Workflow) {
		declared[name] = true
	}
	files, folders := map[string]tree.Ref{}, map[string]*tree.Merger{}
	var bytes int64
	for count := 1; next != nil; count++ {
		name, content, err := next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		name = path.Clean(name)
		top := declaredAbove(name, declared)
		if top == "" {
			return nil, r.notDeclared(name)
		}
		ref, err := r.readPart(io.TeeReader(content, digest), bytes)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(digest, "%q%d", name, ref.Size)
		bytes += ref.Size
		if err := r.fits(bytes, count); err != nil {
			return nil, err
		}
		if files[top].IsZero() && name == top {
			files[top] = ref
			continue
		}
		if files[top].IsZero() {
			files[top], folders[top] = tree.EmptyFolder, tree.NewMerger(r.Store)
		}
		if folders[top] == nil || name == top || folders[top].Add(tree.Entry{Name: name[len(top)+1:], Ref: ref}) != nil {
			return nil, refusal.Invalid.Errorf("%s: file %q was sent twice", r.Workflow.Source, name)
		}
	}
	if err := r.closeFolders(folders, files); err != nil {
		return nil, err
	}
	return r.inOrder(files)
}

// declaredAbove returns the name in the workflow that a path is or lies within, if there is one.
func declaredAbove(name string, declared map[string]bool) string {
	if !tree.IsLocal(name) {
		return ""
	}
	for ; name != "."; name = path.Dir(name) {
		if declared[name] {
			return name
		}
	}
	return ""
}

// readPart stops just past what fits, given the bytes that have come before.
func (r *Receiver) readPart(content io.Reader, before int64) (ref tree.Ref, err error) {
	ref = tree.Ref{Kind: tree.File, Mode: 0o755} // a form carries no modes, and such files are often scripts
	if r.Hold == nil {
		ref.Blob, err = tree.Sum(io.LimitReader(content, r.MaxBytes-before+1))
	} else {
		ref.Blob, err = r.Hold.Put(&roomMaker{Reader: io.LimitReader(content, r.MaxBytes-before+1), makeRoom: r.MakeRoom})
	}
	return ref, err
}

// roomMaker reads a file whose size is not known, and has room made for each step of it.
type roomMaker struct {
	io.Reader
	makeRoom  func(bytes int64) error
	leftBytes int64
}

func (r *roomMaker) Read(p []byte) (int, error) {
	const stepBytes = 256 << 10
	if r.leftBytes <= 0 {
		if err := r.makeRoom(stepBytes); err != nil {
			return 0, err
		}
		r.leftBytes = stepBytes
	}
	n, err := r.Reader.Read(p)
	r.leftBytes -= int64(n)
	return n, err
}

func (r *Receiver) closeFolders(folders map[string]*tree.Merger, files map[string]tree.Ref) (err error) {
	if r.Hold == nil {
		return nil
	}
	for name, folder := range folders {
		files[name], err = folder.Folder(r.Hold.PutListing)
		if err != nil {
			return err
		}
		r.Hold.Add(files[name])
		if err := r.Store.Verify(files[name]); err != nil { // its paths may be too deep
			return blameListing(err)
		}
	}
	return nil
}
