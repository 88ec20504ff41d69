package worker

import (
	"testing"

	"github.com/verge-runtime/verge/runtime/internal/wire"
)

func (h *host) Suspend(done func(error)) {
	h.suspends++
	h.pending = append(h.pending, func() { done(nil) })
}

func TestABoxIsSuspendedOnlyWithLeaveAndWithNoWork(t *testing.T) {
	request := &wire.Request{Key: "z", Suspend: true}
	for name, c := range map[string]struct {
		meanwhile    func(*host)
		refused      bool
		wantSuspends int
	}{
		"asked twice":     {meanwhile: func(h *host) { h.take(request) }, wantSuspends: 1},
		"a stale request": {meanwhile: func(*host) {}, refused: true},
		"recalled":        {meanwhile: func(h *host) { h.take(&wire.Request{Key: "z", Recall: &wire.Recall{Stop: true}}) }},
		"work has come":   {meanwhile: func(h *host) { h.take(run("a")) }},
	} {
		h := newHost(t)
		h.take(request)
		c.meanwhile(h)
		asked := h.answer(&wire.Ack{Key: "z", Refused: c.refused})
		response := h.answer(wire.NewAck("z")).report.Response
		if !asked.report.Suspending || h.suspends != c.wantSuspends || (response.Error == "") != (c.wantSuspends > 0) {
			t.Errorf("%s: it suspended %d times, and responded with %+v", name, h.suspends, response)
		}
	}

	h := newHost(t)
	h.take(run("a"))
	h.take(request)
	h.wantBusy("a")
}
