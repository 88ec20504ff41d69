package published

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

const (
	sweepEvery = time.Minute
	// recordDelay is how long a sweep waits for a new entry's record, and so also the least time between two.
	recordDelay = time.Second
)

// Run removes entries that are past their folder's age or size, until ctx ends.
func (f *Folders) Run(ctx context.Context) {
	next := time.NewTimer(0)
	defer next.Stop()
	grown := f.grown
	for {
		select {
		case <-ctx.Done():
			return
		case <-grown:
			next.Reset(recordDelay)
			grown = nil // or a busy publisher would put the sweep off for ever
		case <-next.C:
			if err := f.sweep(); err != nil {
				f.config.Log.Error("removing old published entries", "error", err)
			}
			next.Reset(sweepEvery)
			grown = f.grown
		}
	}
}

func (f *Folders) sweepSoon() {
	select {
	case f.grown <- struct{}{}:
	default:
	}
}

// sweep writes nothing unless something is due.
func (f *Folders) sweep() error {
	f.unswept.Store(0)
	stale, err := f.config.Store.StalePublications(f.config.UptimeS())
	if err != nil || len(stale) == 0 {
		return err
	}
	for _, p := range stale {
		f.Remove(p.Folder, p.Entry)
	}
	err = f.config.Store.Try(func(tx *store.Tx) error {
		for i := range stale {
			if err := tx.RemovePublication(&stale[i]); err != nil {
				return err
			}
		}
		return nil
	})
	for i := 0; i < len(stale) && err == nil; i++ {
		f.report(&stale[i])
	}
	return err
}

func (f *Folders) report(p *store.Publication) {
	isEarly := p.UntilUptimeS >= f.config.UptimeS()
	if isEarly {
		f.config.Log.Info("removed early", "folder", p.Folder, "entry", p.Entry, "what", api.PublishedEntry, "reason", api.RetainSize, "bytes", p.Bytes)
	}
	if f.config.Removed != nil {
		f.config.Removed(p.Bytes, isEarly)
	}
}

// Remove takes an entry out of its folder. Its row is left to the caller.
func (f *Folders) Remove(folder, entry string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.remove(filepath.Join(f.config.Dir, folder, entry))
}

// remove takes an entry out of its folder first, so that a crash leaves no half of it there.
// The caller holds the lock.
func (f *Folders) remove(entry string) {
	aside := filepath.Join(f.config.Dir, ".removed")
	durable.RemoveAll(aside)
	if os.Rename(entry, aside) != nil {
		aside = entry // the disk is too full for a new name, or the operator has taken it
	}
	durable.RemoveAll(aside)
}
