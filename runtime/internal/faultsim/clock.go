package faultsim

import "container/heap"

// clock is simulated time, and what is to happen in it.
type clock struct {
	now    float64
	queue  eventQueue
	events int
}

type event struct {
	at    float64
	order int
	do    func()
}

func (c *clock) after(seconds float64, do func()) {
	c.events++
	heap.Push(&c.queue, &event{c.now + max(seconds, 0), c.events, do})
}

// advance runs the next event. There always is one, as the checks look again and again.
func (c *clock) advance() {
	next := heap.Pop(&c.queue).(*event)
	c.now = next.at
	next.do()
}

type eventQueue []*event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *eventQueue) Push(e any)   { *q = append(*q, e.(*event)) }

func (q eventQueue) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].order < q[j].order
}

func (q *eventQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// process is one run of a program. Nothing that it waits for happens once it is dead, and all of it waits while it is frozen.
type process struct {
	clock   *clock
	dead    bool
	frozen  bool
	pending []func()
}

func (p *process) after(seconds float64, do func()) { p.clock.after(seconds, func() { p.run(do) }) }

func (p *process) run(do func()) {
	switch {
	case p.dead:
	case p.frozen:
		p.pending = append(p.pending, do)
	default:
		do()
	}
}

func (p *process) thaw() {
	pending := p.pending
	p.frozen, p.pending = false, nil
	for _, do := range pending {
		p.after(0, do)
	}
}
