// Package retention removes ended workflows once they are too old, or keep too many bytes
// together. It measures age in the gateway's uptime, summed over restarts, so a box whose
// clock jumps a year loses nothing.
package retention

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

const (
	// keptFailures is how many failed or cancelled workflows keep their files on agents, so
	// that a retry need not make those again.
	keptFailures = 10
	// batchSize is how many workflows one commit removes.
	batchSize = 64
)

// Config connects a Sweeper to a gateway.
type Config struct {
	Store    *store.Store
	Blobs    *blob.Store
	Dir      string // holds a folder for each workflow, named by its id
	MaxAge   time.Duration
	MaxBytes int64
	UptimeS  func() float64
	Log      *slog.Logger
}

// Sweeper is safe for concurrent use.
type Sweeper struct {
	config   Config
	overfull chan struct{}

	// removing is held while a batch is chosen and removed, and so across writes to the disk.
	removing sync.Mutex
	held     map[string]chan struct{} // each is closed on release; guarded by removing

	mu     sync.Mutex // never held across I/O, so the store's callbacks may take it
	bytes  int64
	failed []string // newest first
}

// Open reads what the ended workflows keep. Nothing is removed until Run.
func Open(config Config) (*Sweeper, error) {
	bytes, err := config.Store.EndedBytes()
	if err != nil {
		return nil, err
	}
	failed, err := config.Store.LatestFailed(keptFailures)
	if err != nil {
		return nil, err
	}
	s := &Sweeper{config: config, overfull: make(chan struct{}, 1), held: map[string]chan struct{}{}, bytes: bytes}
	for i := range failed {
		s.failed = append(s.failed, failed[i].ID)
	}
	return s, nil
}

// Bytes returns what the ended workflows keep.
func (s *Sweeper) Bytes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bytes
}

// MayBeRetried reports whether a workflow is among the last few that failed or were cancelled.
func (s *Sweeper) MayBeRetried(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.failed, id)
}

// Ended counts a workflow whose end has been committed. It does not block.
func (s *Sweeper) Ended(id string, state api.State, bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed = slices.DeleteFunc(s.failed, func(other string) bool { return other == id })
	if state != api.Succeeded {
		s.failed = slices.Insert(s.failed, 0, id)
		s.failed = s.failed[:min(len(s.failed), keptFailures)]
	}
	s.bytes += bytes
	if s.bytes > s.config.MaxBytes {
		select {
		case s.overfull <- struct{}{}:
		default:
		}
	}
}

// Reopened takes back the bytes of a workflow whose end has been undone.
func (s *Sweeper) Reopened(bytes int64) { s.subtract(bytes) }

func (s *Sweeper) subtract(bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bytes -= bytes
}

// Hold keeps a workflow from being removed until release is called. It waits for a removal
// that is under way, so afterwards the workflow is either whole or not found. Those who hold
// the same workflow take turns.
func (s *Sweeper) Hold(id string) (release func()) {
	s.removing.Lock()
	defer s.removing.Unlock()
	for s.held[id] != nil {
		earlier := s.held[id]
		s.removing.Unlock()
		<-earlier
		s.removing.Lock()
	}
	released := make(chan struct{})
	s.held[id] = released
	return func() {
		s.removing.Lock()
		defer s.removing.Unlock()
		delete(s.held, id)
		close(released)
	}
}

// Run removes workflows as they fall due, until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	tick := time.NewTicker(max(min(s.config.MaxAge/4, 10*time.Minute), 100*time.Millisecond))
	defer tick.Stop()
	for {
		if err := errors.Join(s.sweep(ctx), s.sweepBlobs()); err != nil {
			s.config.Log.Error("removing old workflows", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-s.overfull:
		}
	}
}

// sweep writes nothing unless something is due.
func (s *Sweeper) sweep(ctx context.Context) error {
	for ctx.Err() == nil {
		removed, err := s.removeBatch()
		if err != nil || removed == 0 {
			return err
		}
	}
	return nil
}

func (s *Sweeper) sweepBlobs() error {
	census := s.config.Blobs.Census()
	defer census.Close()
	if err := s.config.Store.EachRef(func(refs ...tree.Ref) { census.Add(refs...) }); err != nil || len(census.Unreadable()) > 0 {
		return err
	}
	_, err := census.Sweep()
	return err
}

func (s *Sweeper) removeBatch() (removed int, err error) {
	s.removing.Lock()
	defer s.removing.Unlock()
	oldest, err := s.config.Store.OldestEnded(batchSize + 1)
	if err != nil {
		return 0, err
	}
	due, bytes := s.due(oldest)
	if len(due) == 0 {
		return 0, nil
	}
	// Files go first: on a full disk that is what lets the rows be deleted.
	for _, w := range due {
		durable.RemoveAll(filepath.Join(s.config.Dir, w.ID))
	}
	if err := s.config.Store.Try(func(tx *store.Tx) error { return tx.Remove(due) }); err != nil {
		return 0, err
	}
	s.subtract(bytes)
	return len(due), nil
}

// due picks from the oldest workflows those that are to go, and sums their bytes. The one that
// ended last is never removed for its size, so that its outputs can be fetched.
func (s *Sweeper) due(oldest []store.Ended) (due []store.Ended, bytes int64) {
	excess := s.Bytes() - s.config.MaxBytes
	uptimeS := s.config.UptimeS()
	for i, w := range oldest[:min(len(oldest), batchSize)] {
		tooOld := uptimeS-w.UptimeS > s.config.MaxAge.Seconds()
		tooLarge := excess > 0 && i < len(oldest)-1
		if !tooOld && !tooLarge {
			break
		}
		excess -= w.Bytes // one that is held is being retried, so no other should go in its place
		if s.held[w.ID] == nil {
			due = append(due, w)
			bytes += w.Bytes
		}
	}
	return due, bytes
}
