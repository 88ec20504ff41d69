package gateway

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// partsInFlight is enough to keep a link full while each part waits for its round trips.
const partsInFlight = 3

// lane lets a few parts at a time onto a link, those of the earliest transfer first. That
// bounds the gateway's memory, and has files queue for a link as they do in the model.
type lane struct {
	mu      sync.Mutex
	free    int
	waiting []*waiter // by turn
}

type waiter struct {
	turn     int64
	admitted chan struct{}
}

// lanes lead into one place. Files that fit in a message do not queue behind large ones.
type lanes struct{ small, large *lane }

func newLanes() lanes { return lanes{&lane{free: 16}, &lane{free: partsInFlight}} }

func throughLanes(ctx context.Context, all []*lane, turn int64, step func(context.Context) error) error {
	for _, l := range all {
		if err := l.enter(ctx, turn); err != nil {
			return err
		}
		defer l.leave()
	}
	return step(ctx)
}

func (l *lane) enter(ctx context.Context, turn int64) error {
	l.mu.Lock()
	if l.free > 0 {
		l.free--
		l.mu.Unlock()
		return nil
	}
	w := &waiter{turn, make(chan struct{})}
	i, _ := slices.BinarySearchFunc(l.waiting, turn+1, func(w *waiter, turn int64) int { return cmp.Compare(w.turn, turn) })
	l.waiting = slices.Insert(l.waiting, i, w)
	l.mu.Unlock()
	select {
	case <-w.admitted:
		return nil
	case <-ctx.Done():
	}
	l.mu.Lock()
	if i = slices.Index(l.waiting, w); i >= 0 {
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
	l.mu.Unlock()
	if i < 0 { // it was admitted after all
		l.leave()
	}
	return context.Cause(ctx)
}

func (l *lane) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		l.free++
		return
	}
	close(l.waiting[0].admitted)
	l.waiting = l.waiting[1:]
}
