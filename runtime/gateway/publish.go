package gateway

import (
	"cmp"
	"math"
	"path/filepath"
	"time"

	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// dueAt is the time that a workflow stands for.
func (s *submission) dueAt() time.Time { return cmp.Or(s.ScheduledAt, s.SubmittedAt, time.Now().UTC()) }

// publish puts a workflow's results in its published folder, and returns the change that records that.
func (g *Gateway) publish(s *submission) (store.Change, error) {
	if s.Spec.Publish == nil {
		return store.NoChange, nil
	}
	results, err := s.results()
	if err != nil {
		return store.NoChange, err
	}
	return g.published.Publish(s.Spec.Publish, s.ID, s.dueAt(), results, filepath.Join(s.Dir, "publishing"))
}

// linkPublished gives a workflow the entries that it reads, as they are now.
func (g *Gateway) linkPublished(s *submission) error {
	for i, f := range s.Spec.Files {
		if f.PublishedS == 0 {
			continue
		}
		var from, until time.Time
		if !math.IsInf(f.PublishedS, 1) {
			from = s.readFrom(wire.Duration(f.PublishedS))
			until = s.dueAt()
		}
		if err := g.published.Link(f.Name, from, until, s.Stored(i)); err != nil {
			return err
		}
	}
	return nil
}
