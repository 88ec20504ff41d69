package blob

import (
	"errors"
	"io"
	"io/fs"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Outlet reads a store for another node. That checks all that it receives, so files are not checked here first.
type Outlet struct{ Store *Store }

// Within lists the blobs of a Ref. It reads only listings, and fails with ErrMissing if a blob is absent or has the wrong size.
func (o Outlet) Within(ref tree.Ref) (map[tree.Blob]bool, error) {
	blobs := map[tree.Blob]bool{}
	err := o.eachStamp(ref, func(b tree.Blob, _ stamp) { blobs[b] = true })
	return blobs, err
}

// Recheck is Verify that reads every blob, even if it was sound before and shows no sign of a change.
func (o Outlet) Recheck(ref tree.Ref) error {
	if err := o.eachStamp(ref, func(_ tree.Blob, st stamp) { delete(o.Store.checked, st) }); err != nil {
		return err
	}
	return o.Store.Verify(ref)
}

// eachStamp calls visit with mu held.
func (o Outlet) eachStamp(ref tree.Ref, visit func(tree.Blob, stamp)) error {
	return tree.Walk(o.Store, tree.Entry{Ref: ref}, func(e tree.Entry) error {
		if e.Ref.Size == 0 {
			return nil
		}
		o.Store.mu.Lock()
		defer o.Store.mu.Unlock()
		st, err := stampOf(o.Store.find(e.Ref.Hash))
		if errors.Is(err, fs.ErrNotExist) || err == nil && st.size != e.Ref.Size {
			return ErrMissing
		}
		visit(e.Ref.Blob, st)
		return err
	})
}

// Copy writes a piece as it is on the disk, through a buffer.
func (o Outlet) Copy(w io.Writer, p Piece, buffer []byte) error {
	o.Store.mu.Lock()
	f, err := openQuietly(o.Store.find(p.Hash))
	o.Store.mu.Unlock()
	if err != nil {
		return err
	}
	defer f.Close()
	copied, err := io.CopyBuffer(w, io.NewSectionReader(f, p.Offset, p.Bytes), buffer)
	if err == nil && copied < p.Bytes {
		return ErrMissing
	}
	return err
}
