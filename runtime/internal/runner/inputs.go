package runner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Inputs from this size on, in bytes or in files, cost less as a layer than as a copy.
const (
	layerBytes = 1 << 20
	layerFiles = 200
)

func isLarge(inputs ...tree.Entry) bool {
	bytes, count := int64(0), 0
	for _, in := range inputs {
		bytes += in.Ref.Bytes()
		count += in.Ref.Count()
	}
	return bytes >= layerBytes || count >= layerFiles
}

// divide gives the largest inputs a layer each, which later attempts can use whatever their other
// inputs. The rest share one if together they are large, and are otherwise to be copied.
func divide(inputs []tree.Entry) (layers [][]tree.Entry, rest []tree.Entry) {
	rest = slices.SortedStableFunc(slices.Values(inputs), func(a, b tree.Entry) int { return cmp.Compare(b.Ref.Bytes(), a.Ref.Bytes()) })
	rest = slices.DeleteFunc(rest, func(in tree.Entry) bool {
		alone := isLarge(in) && len(layers) < MaxLayers-1
		if alone {
			layers = append(layers, []tree.Entry{in})
		}
		return alone
	})
	if isLarge(rest...) {
		return append(layers, rest), nil
	}
	return layers, rest
}

// missing lists the inputs that the store cannot vouch for.
func (r *Runner) missing(inputs []tree.Entry) (places []int) {
	for i, in := range inputs {
		if errors.Is(r.Blobs.Verify(in.Ref), blob.ErrMissing) {
			places = append(places, i)
		}
	}
	return places
}

// stage puts the inputs in a workspace, as layers where it may. A task that changes one spoils nobody else's.
func (r *Runner) stage(w *workspace, inputs []tree.Entry, mayLayer bool) (err error) {
	w.inputs, err = tree.Merge(r.Blobs, inputs)
	if clash, ok := errors.AsType[tree.Clash](err); ok {
		return fmt.Errorf("two of its inputs are named %q; list the one that it needs under inputs, or rename one", clash.Path)
	}
	copies := w.inputs
	if err == nil && mayLayer && isLarge(inputs...) && r.Driver.CanLayer(r.WorkDir, r.User) {
		copies, err = tree.Merge(r.Blobs, r.layer(w, inputs))
	}
	if err == nil {
		err = r.Blobs.CopyOut(copies, w.dir, r.User.owner())
	}
	if err != nil {
		return fmt.Errorf("copying its inputs: %w", err)
	}
	return nil
}

// layer returns the inputs that are left to copy.
func (r *Runner) layer(w *workspace, inputs []tree.Entry) (rest []tree.Entry) {
	layers, rest := divide(inputs)
	for _, layer := range layers {
		if err := r.addLayer(w, layer); err != nil {
			rest = append(rest, layer...) // if the cause is a lasting one, copying reports it
		}
	}
	return rest
}

func (r *Runner) addLayer(w *workspace, inputs []tree.Entry) error {
	entries, err := tree.Merge(r.Blobs, inputs)
	if err != nil {
		return err
	}
	dir, release, err := r.Blobs.Views.Open(entries, r.User.owner())
	if err != nil {
		return err
	}
	w.layers = append(w.layers, dir)
	w.releases = append(w.releases, release)
	return nil
}
