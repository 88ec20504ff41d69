package gateway

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/executor"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// retention removes ended workflows. It measures their age in the gateway's own
// uptime, summed over restarts: a box whose clock jumps a year loses nothing.
type retention struct {
	earlierUptimeS float64
	bytes          atomic.Int64
	overfull       chan struct{}
}

func (g *Gateway) uptimeS() float64 { return g.retention.earlierUptimeS + g.now() }

func (g *Gateway) loadRetention() error {
	bytes, uptimeS, err := g.store.Totals()
	g.retention.earlierUptimeS, g.retention.overfull = uptimeS, make(chan struct{}, 1)
	g.retention.bytes.Store(bytes)
	return err
}

func (r *retention) added(bytes, limit int64) {
	if r.bytes.Add(bytes) > limit {
		select {
		case r.overfull <- struct{}{}:
		default:
		}
	}
}

func (g *Gateway) retain() {
	g.removeOrphans()
	tick := time.NewTicker(max(min(g.config.RetainFor/4, 10*time.Minute), 100*time.Millisecond))
	defer tick.Stop()
	for {
		if err := g.sweep(); err != nil {
			g.log().Error("removing old workflows", "error", err)
		}
		select {
		case <-g.lifetime.Done():
			return
		case <-tick.C:
		case <-g.retention.overfull:
		}
	}
}

// sweep writes nothing unless something is due. The workflow that ended last is
// never removed for its size, so that its outputs can be fetched.
func (g *Gateway) sweep() error {
	const batch = 64
	for g.lifetime.Err() == nil {
		oldest, err := g.store.OldestEnded(batch + 1)
		if err != nil {
			return err
		}
		due, freed := 0, int64(0)
		for ; due < min(len(oldest), batch); due++ {
			tooOld := g.uptimeS()-oldest[due].UptimeS > g.config.RetainFor.Seconds()
			if !tooOld && (g.retention.bytes.Load()-freed <= g.config.RetainBytes || due == len(oldest)-1) {
				break
			}
			freed += oldest[due].Bytes
		}
		if due == 0 {
			return nil
		}
		// Files go first: on a full disk that is what lets the rows be deleted.
		for _, w := range oldest[:due] {
			executor.RemoveAll(g.folder.workflow(w.ID))
		}
		err = g.store.Try(func(tx *store.Tx) (err error) {
			for i := 0; i < due && err == nil; i++ {
				err = tx.Remove(oldest[i])
			}
			return err
		})
		if err != nil {
			return err
		}
		g.retention.bytes.Add(-freed)
	}
	return nil
}

// removeOrphans removes files whose workflow a crash kept from being stored.
func (g *Gateway) removeOrphans() {
	for _, id := range datadir.List(g.folder.Files()) {
		if g.lifetime.Err() != nil {
			return
		}
		if g.unfinished(id) != nil {
			continue
		}
		if _, err := g.store.Workflow(id); errors.Is(err, store.ErrNotFound) {
			executor.RemoveAll(g.folder.workflow(id))
		}
	}
}
