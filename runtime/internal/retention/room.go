package retention

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/retention/evict"
)

// request asks for a sweep, since only Run makes one.
type request struct {
	demand   evict.Demand
	isUrgent bool // work would fail without it, so it does not wait for the rest between sweeps
	done     chan struct{}
}

func (s *Sweeper) serve(ctx context.Context, r request) {
	defer close(r.done)
	t := s.current()
	if r.isUrgent || s.config.UptimeS() >= t.last.atS+t.restS() {
		s.sweep(ctx, r.demand)
	}
}

func (s *Sweeper) ask(demand evict.Demand, isUrgent bool) {
	r := request{demand, isUrgent, make(chan struct{})}
	select {
	case s.requests <- r:
		<-r.done
	case <-s.stopped:
	}
}

// Admit makes room for a new workflow, or returns the refusal that says what to do.
func (s *Sweeper) Admit() error {
	defer s.poke()
	<-s.counted
	t := s.current()
	if t.mayRefuse() && t.isStale(s.config.UptimeS()) {
		s.ask(evict.Demand{}, false)
		t = s.current()
	}
	if err := s.overLimit(&t); err != nil {
		return err
	}
	return s.MakeRoom(t.usualBytes())
}

// MakeRoom frees the disk for some bytes that are about to be written, or returns the refusal.
func (s *Sweeper) MakeRoom(bytes int64) error {
	space, err := s.config.Space()
	if err != nil {
		return err
	}
	t := s.current()
	if t.hasRoom(space, bytes) {
		return nil
	}
	if t.isHopeless(s.config.UptimeS(), space, bytes) {
		return s.tooFull(&t, space, bytes)
	}
	s.ask(evict.Demand{Purpose: evict.NewWork, Bytes: bytes}, space.SpareBytes() <= bytes && !t.last.failed)
	space, err = s.config.Space()
	if err != nil {
		return err
	}
	t = s.current()
	return s.tooFull(&t, space, bytes)
}

// Refusal says why new work is being refused, if it is. It makes no room, so it is quick, and says
// nothing that a sweep might change.
func (s *Sweeper) Refusal() error {
	t := s.current()
	space, err := s.config.Space()
	if err != nil || t.since.fetches > 0 || t.hasComeOfAge(s.config.UptimeS()) {
		return nil //nolint:nilerr // it is not known
	}
	if err := s.overLimit(&t); err != nil || space.SpareBytes()+t.last.RemovableBytes > t.usualBytes() {
		return err
	}
	return s.tooFull(&t, space, t.usualBytes())
}

func (s *Sweeper) overLimit(t *tally) error {
	mayHaveFallen := t.since.fetches > 0 || t.hasComeOfAge(s.config.UptimeS()) // and no sweep has seen it yet
	if t.last.Untaken.CountedBytes <= t.limitBytes || mayHaveFallen {
		return nil
	}
	untaken := t.last.Untaken
	advice := s.whatToFetch(untaken.Counted, untaken.CountedBytes, t.last.oldestCounted)
	if untaken.Counted == 0 { // the record of the huge one is over the limit by itself
		advice = s.whatToFetch(untaken.Count, untaken.Bytes, t.last.oldest)
	}
	return refusal.DiskFull.Errorf("the gateway takes no new work, because --retain-size is %s and %s, or raise --retain-size", size(t.limitBytes), advice)
}

func (s *Sweeper) tooFull(t *tally, space datadir.Space, bytes int64) error {
	switch {
	case space.SpareBytes() > bytes:
		return nil
	case t.last.Untaken.Count == 0:
		return refusal.ErrDiskFull
	}
	advice := s.whatToFetch(t.last.Untaken.Count, t.last.Untaken.Bytes, t.last.oldest)
	return refusal.DiskFull.Errorf("the gateway's disk is full, so it takes no new work: %s, or free some space", advice)
}

func (s *Sweeper) whatToFetch(count int, bytes int64, oldest untakenResult) string {
	wait := time.Duration(max(oldest.doneS-s.config.UptimeS(), 60) * float64(time.Second)).Round(time.Minute)
	return fmt.Sprintf("the results of %d workflows, %s, are under a day old and have not been fetched; fetch them (verge fetch %s is the oldest), wait %v",
		count, size(bytes), oldest.id, wait)
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// AwaitRoom holds a task back while it would only fail for a disk that is full of results which may not
// go yet. They will be fetched, or come of age.
func (s *Sweeper) AwaitRoom(ctx context.Context) error {
	for ctx.Err() == nil {
		t := s.current()
		recent, err := s.config.RecentSpace()
		if err == nil && t.hasRoom(recent, t.usualBytes()) {
			return nil
		}
		if s.MakeRoom(t.usualBytes()) == nil || s.current().last.Untaken.Count == 0 {
			return nil
		}
		s.waiting.Add(1)
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
		s.waiting.Add(-1)
	}
	return context.Cause(ctx)
}

// IsHoldingTasks reports whether any is in AwaitRoom.
func (s *Sweeper) IsHoldingTasks() bool { return s.waiting.Load() > 0 }

// Starved makes room for a task that has filled the disk, and has since been cleared away.
func (s *Sweeper) Starved(hadBytes int64) {
	s.ask(evict.Demand{Purpose: evict.Starved, Bytes: 2 * hadBytes}, true)
}
