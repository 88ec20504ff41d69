package blob

import (
	"errors"
	"io/fs"
	"os"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// A file that is handed to people may be moved and changed by them. If it is a hard link to a blob, that
// damages the blob. So only a large file is linked, and only while one workflow alone has that content.
const linkedBytes = 256 << 10

// HandOut is CopyOut for files that people get. It links those that are large, and are new to the store since the hold began.
func (h *Hold) HandOut(entries []tree.Entry, dir string) error {
	s := h.store
	return s.layOut(entries, dir, nil, func(ref tree.Ref, path string) error {
		has, err := s.Has(ref.Blob)
		if err != nil || has && h.hasBrought(ref.Hash) && s.hardLink(ref, path) {
			return err
		}
		return s.copyFile(ref, path, nil)
	})
}

// hasBrought is true only once for each blob.
func (h *Hold) hasBrought(hash tree.Hash) bool {
	h.store.mu.Lock()
	defer h.store.mu.Unlock()
	arrivedAt := h.store.arrivals[hash]
	delete(h.store.arrivals, hash)
	return arrivedAt > h.beganAt
}

// Unshare gives the store files of its own for content that has been handed out, and that another workflow has now too.
func (h *Hold) Unshare(ref tree.Ref) error {
	return tree.Walk(h.store, tree.Entry{Ref: ref}, func(e tree.Entry) error {
		switch {
		case e.Ref.Bytes() < linkedBytes:
			return fs.SkipDir
		case e.Ref.Kind != tree.File:
			return nil
		}
		return h.unshare(e.Ref)
	})
}

func (h *Hold) unshare(ref tree.Ref) error {
	s, home := h.store, h.store.home(ref.Hash)
	info, err := os.Lstat(home)
	if err != nil || linkCount(info) == 1 {
		return nil //nolint:nilerr // one that has been lent has no other name
	}
	temporary := s.temporary()
	defer os.Remove(temporary) // it is still there only after a failure
	if err := errors.Join(s.copyFile(tree.Ref{Kind: tree.File, Mode: 0o600, Blob: ref.Blob}, temporary, nil), durable.Sync(temporary)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return os.Rename(temporary, home)
}
