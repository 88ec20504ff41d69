package gateway

import (
	"errors"
	"fmt"
	"hash"
	"io"
	"path"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// maxSentFiles bounds the files within the folders that a workflow names.
const maxSentFiles = 10_000

// receive reads the workflow's own files into the digest and, if there is a hold, into the store.
func (a *Admission) receive(spec *workflow.Workflow, r Request, digest hash.Hash, hold *blob.Hold) ([]tree.Entry, error) {
	declared := map[string]*tree.Merger{}
	for _, f := range spec.Files {
		if f.IsSent() {
			declared[f.Name] = nil
		}
	}
	left, tooMuch := a.g.config.Limits.FilesBytes, refusal.TooLarge.Errorf("the workflow's files pass the limit of %d bytes or %d files", a.g.config.Limits.FilesBytes, maxSentFiles)
	if spare, err := a.g.folder.spareBytes(); hold != nil && err == nil && spare < left {
		left, tooMuch = spare, refusal.ErrDiskFull
	}
	for count := 0; r.NextFile != nil; count++ {
		name, content, err := r.NextFile()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		name = path.Clean(name)
		top := name
		for _, ok := declared[top]; !ok; _, ok = declared[top] {
			if top = path.Dir(top); top == "." || !tree.IsLocal(name) {
				return nil, refusal.Invalid.Errorf("%s: file %q was sent, but is not among its files", r.Source, name)
			}
		}
		content = io.TeeReader(io.LimitReader(content, left+1), digest)
		ref := tree.Ref{Kind: tree.File, Mode: 0o755} // a form carries no modes, and such files are often scripts
		if hold != nil {
			ref.Blob, err = hold.Put(content)
		} else {
			ref.Blob, err = tree.Sum(content)
		}
		fmt.Fprintf(digest, "%q%d", name, ref.Size)
		if declared[top] == nil {
			declared[top] = tree.NewMerger(a.g.blobs)
		}
		switch left -= ref.Size; {
		case err != nil:
			return nil, err
		case left < 0 || count >= maxSentFiles:
			return nil, tooMuch
		case declared[top].Add(tree.Entry{Name: "own" + name[len(top):], Ref: ref}) != nil:
			return nil, refusal.Invalid.Errorf("%s: file %q was sent twice", r.Source, name)
		}
	}
	var own []tree.Entry
	for _, f := range spec.Files {
		if !f.IsSent() {
			continue
		}
		if declared[f.Name] == nil {
			return nil, refusal.Invalid.Errorf("%s: file %q is among its files, but was not sent; verge submit sends them", r.Source, f.Name)
		}
		if hold == nil {
			continue
		}
		ref, err := a.onlyEntry(declared[f.Name], hold)
		if err != nil {
			return nil, err
		}
		own = append(own, tree.Entry{Name: f.Name, Ref: ref})
	}
	return own, nil
}

func (a *Admission) onlyEntry(m *tree.Merger, hold *blob.Hold) (tree.Ref, error) {
	if entries := m.Entries(); len(entries) == 1 {
		return entries[0].Ref, nil
	}
	folder, err := m.Folder(hold.PutListing)
	if err != nil {
		return tree.Ref{}, err
	}
	entries, err := a.g.blobs.List(folder)
	if err != nil {
		return tree.Ref{}, err
	}
	return entries[0].Ref, nil
}
