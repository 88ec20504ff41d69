package results

import (
	"errors"
	"io/fs"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Forgiving lists a damaged folder as an empty one, so that the other results can still be arranged.
type Forgiving struct{ Blobs *blob.Store }

// List implements tree.Lister.
func (f Forgiving) List(folder tree.Ref) ([]tree.Entry, error) {
	entries, err := f.Blobs.List(folder)
	if errors.Is(err, blob.ErrMissing) {
		return nil, nil
	}
	return entries, err
}

// Damaged lists the files and the folders whose content the store has lost.
func Damaged(blobs *blob.Store, results []Result) (damaged []tree.Entry, err error) {
	visit := func(e tree.Entry) error {
		has, err := blobs.Has(e.Ref.Blob)
		if has || err != nil {
			return err
		}
		damaged = append(damaged, e)
		return fs.SkipDir
	}
	for _, r := range results {
		if err := tree.Walk(blobs, r.Entry, visit); err != nil {
			return nil, err
		}
	}
	return damaged, nil
}
