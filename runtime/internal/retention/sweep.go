package retention

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/retention/evict"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// sweep counts all that is stored, and removes what must go and what nothing uses.
func (s *Sweeper) sweep(ctx context.Context, demand evict.Demand) {
	s.removing.Lock()
	defer s.removing.Unlock()
	before := s.current()
	found, err := s.sweepLocked(ctx, demand, &before)
	if err != nil && ctx.Err() == nil && !before.last.failed {
		s.config.Log.Error("cannot make room by removing files", "error", err)
	}
	if found.size > 10_000 {
		debug.FreeOSMemory()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.tally.last.failed, s.tally.last.atS = true, s.config.UptimeS()
		return
	}
	found.atS = s.config.UptimeS()
	s.tally.swept(found, &before)
}

func (s *Sweeper) sweepLocked(ctx context.Context, demand evict.Demand, before *tally) (found survey, err error) {
	census := s.config.Blobs.Census()
	defer census.Close()
	stock, err := s.takeStock(ctx)
	if err != nil {
		return found, err
	}
	stock.findCopies(census)
	census.Add(stock.scheduled...)
	found.heldBytes = census.AddHeld()
	if err := s.clearGarbage(census, stock); err != nil {
		return found, err
	}
	space, err := s.config.Space()
	if err == nil && space.SpareBytes() <= demand.Bytes+before.last.HeadroomBytes {
		s.config.DropCaches()
		s.shrinkRecords()
		space, err = s.config.Space()
	}
	if err != nil {
		return found, err
	}
	if before.last.size == 0 {
		before.recent = stock.recent()
	}
	plan := evict.Decide(stock.owners, census, evict.Limits{
		RetainBytes: s.config.MaxBytes, DiskBytes: space.DiskBytes, FreeBytes: space.FreeBytes, ReserveBytes: space.ReserveBytes,
		PeakBytes: before.peakBytes(), Demand: demand,
	})
	if err := s.carryOut(ctx, plan.Removals, stock, census); err != nil {
		return found, err
	}
	if slices.ContainsFunc(plan.Removals, func(r evict.Removal) bool { return r.Part.Kind == evict.Record && r.Reason == evict.LowDisk }) {
		s.shrinkRecords()
	}
	space, err = s.config.Space()
	found.Totals, found.size, found.freeBytes = plan.Totals, 1+len(stock.owners)+census.Size(), space.FreeBytes
	found.oldest, found.oldestCounted = stock.untaken(plan.OldestUntaken), stock.untaken(plan.OldestCounted)
	return found, err
}

// shrinkRecords may fail on a disk that is quite full, which must not keep files from being removed.
func (s *Sweeper) shrinkRecords() {
	if err := s.config.Store.Shrink(); err != nil {
		s.config.Log.Warn("giving the database's free space back to the disk", "error", err)
	}
}

// clearGarbage comes before any decision, so that nothing goes for room that was there to be had.
func (s *Sweeper) clearGarbage(census *blob.Census, stock *stock) error {
	stock.eachPart(func(p *evict.Part) { census.Add(p.Refs...) })
	if err := s.setAsideStrays(census); err != nil {
		return err
	}
	if _, err := census.Sweep(); err != nil {
		return err
	}
	stock.eachPart(func(p *evict.Part) { census.Remove(p.Refs...) })
	return nil
}

// setAsideStrays saves what nothing names when a folder's listing is first found damaged: its files are among that.
func (s *Sweeper) setAsideStrays(census *blob.Census) error {
	var markers []string
	var folders []tree.Ref
	for _, folder := range census.Unreadable() {
		marker := filepath.Join(s.config.AsideDir, folder.Hash.String()+".unlisted")
		if _, err := os.Lstat(marker); err != nil {
			markers, folders = append(markers, marker), append(folders, folder)
		}
	}
	if markers == nil {
		return nil
	}
	bytes, err := census.SetAsideWithin(folders, s.config.AsideDir)
	if err == nil {
		err = os.MkdirAll(s.config.AsideDir, 0o700)
	}
	if err != nil {
		return fmt.Errorf("setting aside the files of a damaged folder: %w", err)
	}
	s.config.Log.Error("the listing of a stored folder is damaged, so files that may be its own have been set aside; check the disk", "folder", s.config.AsideDir, "bytes", bytes)
	for _, marker := range markers {
		err = errors.Join(err, os.WriteFile(marker, nil, 0o600))
	}
	return errors.Join(err, durable.Sync(s.config.AsideDir))
}

// stock is all that the records name.
type stock struct {
	owners    []*evict.Owner
	workflows map[int64]store.Ended
	entries   map[*evict.Owner]store.Publication
	scheduled []tree.Ref
}

func (st *stock) untaken(o *evict.Owner) untakenResult {
	if o == nil {
		return untakenResult{}
	}
	w := st.workflows[o.Seq]
	return untakenResult{w.ID, w.UptimeS + evict.GraceS}
}

func (st *stock) eachPart(visit func(*evict.Part)) {
	for _, o := range st.owners {
		for i := range o.Parts {
			visit(&o.Parts[i])
		}
	}
}

// findCopies corrects the size of published entries. Their files are links to blobs, but where an earlier
// entry has the same bytes under another time, they are copies.
func (st *stock) findCopies(census *blob.Census) {
	var counted []tree.Ref
	for _, o := range st.owners {
		part := o.Find(evict.Entry)
		if part != nil {
			part.PrivateBytes = max(st.entries[o].Bytes-census.Add(part.Refs...), blockBytes)
			counted = append(counted, part.Refs...)
		}
	}
	census.Remove(counted...)
}

// recent stands in for what the gateway saw before its restart. It must come before the owners are sorted.
func (st *stock) recent() [8]int64 {
	var t tally
	for _, o := range st.owners {
		results := o.Find(evict.Results)
		if results != nil {
			t.wrote(results.Bytes())
		}
	}
	return t.recent
}

// takeStock fails if any record cannot be read, since its files would be taken for garbage.
func (s *Sweeper) takeStock(ctx context.Context) (*stock, error) {
	s.mu.Lock()
	fetched := maps.Clone(s.fetched)
	s.mu.Unlock()
	st, nowS := &stock{workflows: map[int64]store.Ended{}, entries: map[*evict.Owner]store.Publication{}}, s.config.UptimeS()
	for after := int64(0); ; {
		page, err := s.config.Store.RetainedAfter(after)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		if len(page) == 0 {
			break
		}
		for i := range page {
			w := &page[i]
			_, isFetched := fetched[w.Seq]
			st.workflows[w.Seq], after = w.Ended, w.Seq
			st.owners = append(st.owners, &evict.Owner{
				Seq: w.Seq, Name: w.Name, AgeS: nowS - w.UptimeS, Failed: w.State != api.Succeeded, Taken: w.Taken || isFetched,
				InUse: s.held[w.ID] != nil, Parts: partsOf(w),
			})
		}
	}
	spareLatest(st.owners)
	err := s.config.Store.EachPublished(func(p store.PublishedEntry) {
		part := evict.Part{Kind: evict.Entry, Refs: []tree.Ref{p.Content}}
		o := &evict.Owner{Seq: p.Workflow.Seq, AgeS: nowS - p.Workflow.UptimeS, Taken: true, InUse: p.IsUnfinished, Parts: []evict.Part{part}}
		st.owners, st.entries[o] = append(st.owners, o), p.Publication
	})
	if err != nil {
		return nil, err
	}
	st.scheduled, err = s.config.Store.ScheduledFiles()
	return st, err
}

// spareLatest lets the last workflow be looked at, and the last failure be retried, however small the limit.
func spareLatest(owners []*evict.Owner) {
	var latest, failure *evict.Owner
	for _, o := range owners {
		if latest == nil || o.AgeS <= latest.AgeS {
			latest = o
		}
		if o.Failed && o.AgeS < evict.GraceS && (failure == nil || o.AgeS <= failure.AgeS) {
			failure = o
		}
	}
	for _, o := range owners {
		o.Spared = o == latest || o == failure
	}
}

func partsOf(w *store.Retained) []evict.Part {
	parts := make([]evict.Part, 0, 5)
	for _, p := range [...]evict.Part{
		{Kind: evict.OwnFiles, Refs: tree.Refs(w.Own)},
		{Kind: evict.Intermediates, Refs: tree.Refs(w.Intermediates)},
		{Kind: evict.Logs, PrivateBytes: w.LogBytes},
		{Kind: evict.Results, Refs: tree.Refs(w.Results), PrivateBytes: int64(min(len(w.Results), 1)) * listBytes},
		{Kind: evict.Record, PrivateBytes: w.RecordBytes},
	} {
		if len(p.Refs) > 0 || p.PrivateBytes > 0 || p.Kind == evict.Record {
			parts = append(parts, p)
		}
	}
	return slices.Clone(parts) // no longer than it need be, for there may be very many
}
