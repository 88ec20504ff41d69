package gateway

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// retention removes ended workflows. It measures their age in the gateway's own
// uptime, summed over restarts: a box whose clock jumps a year loses nothing.
type retention struct {
	earlierUptimeS float64
	bytes          atomic.Int64
	published      atomic.Int64 // bytes, since the last sweep
	overfull       chan struct{}
	sweeping       sync.Mutex               // held while anything is removed
	failed         atomic.Pointer[[]string] // the latest, newest first
}

func (g *Gateway) uptimeS() float64 { return g.retention.earlierUptimeS + g.now() }

func (g *Gateway) loadRetention() error {
	bytes, uptimeS, err := g.store.Totals()
	g.retention.earlierUptimeS, g.retention.overfull = uptimeS, make(chan struct{}, 1)
	g.retention.bytes.Store(bytes)
	failed, failedErr := g.store.LatestFailed(keptFailures)
	var ids []string
	for i := range failed {
		ids = append(ids, failed[i].ID)
	}
	g.retention.failed.Store(&ids)
	return errors.Join(err, failedErr)
}

// keptFailures is how many failed or cancelled workflows keep their files on agents, so that a retry need not make those again.
const keptFailures = 10

func (r *retention) mayBeRetried(id string) bool { return slices.Contains(*r.failed.Load(), id) }

// ended is called by the store's one writer.
func (r *retention) ended(w *api.Workflow, bytes, limit int64) {
	ids := slices.DeleteFunc(slices.Clone(*r.failed.Load()), func(id string) bool { return id == w.ID })
	if w.State != api.Succeeded {
		ids = append([]string{w.ID}, ids[:min(len(ids), keptFailures-1)]...)
	}
	if r.failed.Store(&ids); r.bytes.Add(bytes) > limit {
		signal(r.overfull)
	}
}

func (g *Gateway) retain() {
	g.removeOrphans()
	tick := time.NewTicker(max(min(g.config.RetainFor/4, 10*time.Minute), 100*time.Millisecond))
	defer tick.Stop()
	for publishedAt := (time.Time{}); ; {
		err := g.sweep()
		if since := time.Since(publishedAt); since > time.Minute || since > time.Second && g.retention.published.Load() > 0 {
			err, publishedAt = errors.Join(err, g.sweepPublished()), time.Now()
		}
		if err != nil {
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
	g.retention.sweeping.Lock()
	defer g.retention.sweeping.Unlock()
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
			durable.RemoveAll(g.folder.workflow(w.ID))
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
			durable.RemoveAll(g.folder.workflow(id))
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
