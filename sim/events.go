package sim

import (
	"math"

	"github.com/verge-runtime/verge/core/sched"
)

type eventKind uint8

const (
	succeeded eventKind = iota // an attempt
	failed
	arrived // a transfer
	woke    // a node
)

type event struct {
	at      float64
	seq     uint64
	task    *sched.Task
	subject int // the attempt's serial, the transfer or the node
	kind    eventKind
}

func (e *event) before(o *event) bool { return e.at < o.at || e.at == o.at && e.seq < o.seq }

// eventQueue is a binary heap by time, then by order of pushing. container/heap
// would allocate for every event.
type eventQueue struct {
	heap   []event
	pushed uint64
}

func (q *eventQueue) nextAt() float64 {
	if len(q.heap) == 0 {
		return math.Inf(1)
	}
	return q.heap[0].at
}

func (q *eventQueue) push(e event) {
	q.pushed++
	e.seq = q.pushed
	i := len(q.heap)
	q.heap = append(q.heap, e)
	for ; i > 0 && e.before(&q.heap[(i-1)/2]); i = (i - 1) / 2 {
		q.heap[i] = q.heap[(i-1)/2]
	}
	q.heap[i] = e
}

func (q *eventQueue) pop() event {
	h, n := q.heap, len(q.heap)-1
	first, last := h[0], h[n]
	i := 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && h[child+1].before(&h[child]) {
			child++
		}
		if !h[child].before(&last) {
			break
		}
		h[i] = h[child]
	}
	h[i], h[n] = last, event{}
	q.heap = h[:n]
	return first
}
