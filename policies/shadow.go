package policies

import (
	"sync"
	"time"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/policies/info"
)

// ShadowReport compares a shadow's choices with the live ones.
type ShadowReport = info.ShadowReport

// Shadow shows a second policy the live observations, in the background, and changes nothing.
type Shadow struct {
	offers chan offer
	stop   chan struct{}

	mu     sync.Mutex
	report ShadowReport
}

type offer struct {
	*observation.Observation
	live int
}

// NewShadow takes over a loaded policy.
func NewShadow(p *Loaded) *Shadow {
	s := &Shadow{offers: make(chan offer, 64), stop: make(chan struct{}), report: ShadowReport{Identity: p.Identity, Since: time.Now().UTC()}}
	go s.run(p)
	return s
}

// Offer never waits. Calls to it take turns.
func (s *Shadow) Offer(o *observation.Observation, live int) {
	if len(s.offers) < cap(s.offers) {
		s.offers <- offer{o.Clone(), live}
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.report.Skipped++
}

// run rests twenty times as long as it works, so that a slow policy takes little from the gateway.
func (s *Shadow) run(p *Loaded) {
	defer p.Close()
	for owed := time.Duration(0); ; {
		select {
		case <-s.stop:
			return
		case o := <-s.offers:
			start := time.Now()
			node, fault := Decide(p, o.Observation)
			s.count(o, node, fault)
			if owed += 20 * time.Since(start); owed > 10*time.Millisecond {
				time.Sleep(owed)
				owed = 0
			}
		}
	}
}

func (s *Shadow) count(o offer, node int, fault error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, its, live := &s.report, o.Node(node), o.Node(o.live)
	if fault != nil {
		r.Faults, r.LastFault = r.Faults+1, fault.Error()
		return
	}
	if r.Compared++; node == o.live {
		r.Agreed++
	}
	r.EnergyJ, r.FinishS = r.EnergyJ+float64(its.AddedEnergyJ-live.AddedEnergyJ), r.FinishS+float64(its.FinishS-live.FinishS)
	r.LatenessS += float64(max(-its.SlackS, 0) - max(-live.SlackS, 0))
}

// Report returns the counts so far.
func (s *Shadow) Report() ShadowReport {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.report
}

// Close has the policy closed once it has stopped deciding.
func (s *Shadow) Close() { close(s.stop) }
