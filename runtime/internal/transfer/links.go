package transfer

import (
	"slices"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/runtime/internal/blob"
)

// Only a few parts at a time are let onto a link, those of the earliest job first, so that files
// queue for it as they do in the model.
const (
	// largeParts keep a link full while each waits for its round trips.
	largeParts = 3
	// smallParts of each route do not queue behind large ones.
	smallParts = 16
	// heldBytes bounds the large parts in the gateway's memory, and twice that all parts.
	heldBytes = 8 * blob.MaxPartBytes
	// overdueS is so long for a part that it is held up by something other than the link on which it has its turn.
	overdueS = 2 * largeParts * partS
)

type linkKind uint8

const (
	intoNode linkKind = iota
	outOfNode
	smallOnRoute
)

const theUplink = -2

type linkKey struct {
	kind  linkKind
	node  int   // or theUplink
	route Route // of smallOnRoute
}

// link holds the steps that have their turn.
type link struct {
	key   linkKey
	steps []*step
}

// queue holds the jobs whose next steps are alike, and take one route.
type queue struct {
	key  queueKey
	jobs []*job // by id
}

type queueKey struct {
	Route
	small bool
}

type links struct {
	cluster *cluster.Cluster
	queues  map[queueKey]*queue // that hold a job
	busy    map[linkKey]*link
	bytes   int64 // of all steps
}

func (l *links) enqueue(j *job) {
	key := queueKey{j.Route, j.small}
	if l.queues[key] == nil {
		l.queues[key] = &queue{key: key}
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
func (l *links) next(now float64, isOpen func(Route) bool) (first *job) {
	for _, q := range l.queues {
		if (first == nil || q.jobs[0].ID < first.ID) && isOpen(q.key.Route) && l.hasRoom(now, q.key) {
			first = q.jobs[0]
		}
	}
	return first
}

func (l *links) linkFor(q queueKey) linkKey {
	if q.small {
		return linkKey{kind: smallOnRoute, route: q.Route}
	}
	slowest, _ := q.slowestLink(l.cluster)
	return slowest
}

func (l *links) hasRoom(now float64, q queueKey) bool {
	var steps []*step
	if busy := l.busy[l.linkFor(q)]; busy != nil {
		steps = busy.steps
	}
	if q.small {
		return len(steps) < smallParts && l.bytes < 2*heldBytes
	}
	ahead := 0
	for _, s := range steps {
		if s.route.Route == q.Route || now-s.beganAt < overdueS {
			ahead++
		}
	}
	return ahead < largeParts && l.bytes < heldBytes
}

func (l *links) take(q queueKey, s *step) {
	key := l.linkFor(q)
	if l.busy[key] == nil {
		l.busy[key] = &link{key: key}
	}
	s.link = l.busy[key]
	s.link.steps = append(s.link.steps, s)
	l.bytes += s.bytes
}

func (l *links) give(s *step) {
	l.bytes -= s.bytes
	s.link.steps = slices.DeleteFunc(s.link.steps, func(other *step) bool { return other == s })
	if len(s.link.steps) == 0 {
		delete(l.busy, s.link.key)
	}
}
