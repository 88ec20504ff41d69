package transfer

import (
	"cmp"
	"slices"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// Route is the way between two places. All that passes between nodes passes through NATS,
// which is taken to be at the edge.
type Route struct {
	From, To           int
	FromCloud, ToCloud bool
	Bps                float64 // of its slowest link, or 0 for no limit
}

// NewRoute finds the way between two places of a cluster.
func NewRoute(c *cluster.Cluster, from, to int) Route {
	r := Route{From: from, To: to}
	r.FromCloud = r.pass(c, from)
	r.ToCloud = r.pass(c, to)
	return r
}

func (r *Route) pass(c *cluster.Cluster, place int) (isCloud bool) {
	if place == control.Gateway {
		return false
	}
	n := &c.Nodes[place]
	r.Bps = min(cmp.Or(r.Bps, n.BandwidthBps), n.BandwidthBps)
	if n.Tier == cluster.Cloud {
		r.Bps = min(r.Bps, cmp.Or(c.UplinkBps, r.Bps))
	}
	return n.Tier == cluster.Cloud
}

// partBytes is what takes about half a second.
func (r Route) partBytes() int64 {
	if r.Bps == 0 || r.Bps >= blob.MaxPartBytes {
		return blob.MaxPartBytes
	}
	return max(int64(r.Bps)/2, 2*wire.InlineBytes)
}

// Only a few parts at a time are let onto a link, those of the earliest job first. That bounds
// the gateway's memory, and has files queue for a link as they do in the model.
const (
	// largeParts keep a link full while each waits for its round trips.
	largeParts = 3
	// smallParts fit in a message, and do not queue behind large ones.
	smallParts = 16
)

// semaphore counts the parts for which a link has room.
type semaphore struct{ free int }

// queue holds the jobs whose next steps take one route and need the same links.
type queue struct {
	key   queueKey
	needs []*semaphore
	jobs  []*job // by id
}

type queueKey struct {
	Route
	small bool
}

type inbound struct {
	place int
	small bool
}

type links struct {
	queues         map[queueKey]*queue // that hold a job
	inbound        map[inbound]*semaphore
	down, up, edge *semaphore
}

func newLinks() links {
	return links{
		queues: map[queueKey]*queue{}, inbound: map[inbound]*semaphore{},
		down: &semaphore{largeParts}, up: &semaphore{largeParts}, edge: &semaphore{2 * largeParts},
	}
}

func (l *links) into(place int, small bool, parts int) *semaphore {
	key := inbound{place, small}
	if l.inbound[key] == nil {
		l.inbound[key] = &semaphore{parts}
	}
	return l.inbound[key]
}

func (l *links) needs(r Route, small bool) (needs []*semaphore) {
	if small {
		return []*semaphore{l.into(r.To, true, smallParts)}
	}
	if r.FromCloud {
		needs = append(needs, l.down)
	}
	if r.ToCloud {
		needs = append(needs, l.up)
	}
	if needs == nil {
		needs = append(needs, l.into(r.To, false, largeParts), l.edge)
	}
	return needs
}

func (l *links) enqueue(j *job, small bool) {
	key := queueKey{j.Route, small}
	if l.queues[key] == nil {
		l.queues[key] = &queue{key: key, needs: l.needs(j.Route, small)}
	}
	j.queue = l.queues[key]
	at, _ := slices.BinarySearchFunc(j.queue.jobs, j, byID)
	j.queue.jobs = slices.Insert(j.queue.jobs, at, j)
}

func (l *links) dequeue(j *job) {
	q := j.queue
	if q == nil {
		return
	}
	j.queue = nil
	at, _ := slices.BinarySearchFunc(q.jobs, j, byID)
	if at == 0 { // the usual case must not move all the others
		q.jobs[0] = nil
		q.jobs = q.jobs[1:]
	} else {
		q.jobs = slices.Delete(q.jobs, at, at+1)
	}
	if len(q.jobs) == 0 {
		delete(l.queues, q.key)
	}
}

// next returns the earliest job that can take a step, whatever the order of the map.
func (l *links) next(isOpen func(Route) bool) (first *job) {
	for _, q := range l.queues {
		hasRoom := !slices.ContainsFunc(q.needs, func(s *semaphore) bool { return s.free == 0 })
		if hasRoom && isOpen(q.key.Route) && (first == nil || q.jobs[0].ID < first.ID) {
			first = q.jobs[0]
		}
	}
	return first
}

func (q *queue) take() {
	for _, s := range q.needs {
		s.free--
	}
}

func (q *queue) give() {
	for _, s := range q.needs {
		s.free++
	}
}
