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
	// pullsOfNode bounds the connections at each end, for files that are small and for those that are not.
	pullsOfNode = 8
)

type linkKind uint8

const (
	intoNode linkKind = iota
	outOfNode
	smallOnRoute
	pullOnRoute
	pullsInto
	pullsOutOf
)

const theUplink = -2

type linkKey struct {
	kind  linkKind
	node  int   // or theUplink
	route Route // in place of a node
	small bool  // of pulls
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
	small, direct bool
}

type links struct {
	cluster *cluster.Cluster
	queues  map[queueKey]*queue // that hold a job
	busy    map[linkKey]*link
	bytes   int64 // of all steps
}

func (l *links) enqueue(j *job) {
	key := queueKey{j.Route, j.small, j.stage == pulling}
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

// need is a link on which a step must have one of so many places.
type need struct {
	linkKey
	places int
}

// needs appends those of a queue's steps.
func (l *links) needs(to []need, q queueKey) []need {
	switch {
	case q.direct:
		if !q.small {
			to = append(to, need{linkKey{kind: pullOnRoute, route: q.Route}, 1})
		}
		return append(to, need{linkKey{kind: pullsInto, node: q.To, small: q.small}, pullsOfNode}, need{linkKey{kind: pullsOutOf, node: q.From, small: q.small}, pullsOfNode})
	case q.small:
		return append(to, need{linkKey{kind: smallOnRoute, route: q.Route}, smallParts})
	}
	slowest, _ := q.slowestLink(l.cluster)
	return append(to, need{slowest, largeParts})
}

func (l *links) hasRoom(now float64, q queueKey) bool {
	if !q.direct && (l.bytes >= 2*heldBytes || l.bytes >= heldBytes && !q.small) {
		return false
	}
	for _, n := range l.needs(make([]need, 0, 3), q) {
		if busy := l.busy[n.linkKey]; busy != nil && busy.ahead(now, q.Route) >= n.places {
			return false
		}
	}
	return true
}

// ahead counts the steps for which one of a route must wait.
func (k *link) ahead(now float64, r Route) (count int) {
	for _, s := range k.steps {
		if s.route.Route == r || now-s.beganAt < overdueS {
			count++
		}
	}
	return count
}

func (l *links) take(q queueKey, s *step) {
	l.bytes += s.bytes
	for _, n := range l.needs(nil, q) {
		if l.busy[n.linkKey] == nil {
			l.busy[n.linkKey] = &link{key: n.linkKey}
		}
		k := l.busy[n.linkKey]
		k.steps = append(k.steps, s)
		s.links = append(s.links, k)
	}
}

func (l *links) give(s *step) {
	l.bytes -= s.bytes
	for _, k := range s.links {
		k.steps = slices.DeleteFunc(k.steps, func(other *step) bool { return other == s })
		if len(k.steps) == 0 {
			delete(l.busy, k.key)
		}
	}
}
