package ensemble

import (
	"math"
	"slices"

	"github.com/verge-runtime/verge/core/workflow"
)

// ownMany is how many neighbours are kept on each node.
const ownMany = 12

// Survey is the part of a prediction that is the same on every node.
type Survey struct {
	*Model
	pool  *Pool
	slots map[string]int
	// By slot:
	effects []float64 // as learned
	stated  []float64 // as the nodes' stated speeds have them
	own     []nearest

	all             nearest
	ties            []int32
	logSize, line   float64
	bounds          bounds // on a vote, less the node's learned effect
	statedBounds    bounds // on a vote, less its stated effect
	shared, weights votes
	stranger        float64 // the vote on a node of which nothing has been learned, less its effect
}

func (s *Survey) gatherEffects(m *Model, p *Pool) {
	if s.slots == nil {
		s.slots = map[string]int{}
	}
	clear(s.slots)
	s.effects = s.effects[:0]
	s.stated = s.stated[:0]
	for i := range m.Nodes {
		n := &m.Nodes[i]
		s.slots[n.Name] = i
		s.effects = append(s.effects, p.slowness(&workflow.Host{Node: n.Name})+n.Own.Mean)
		s.stated = append(s.stated, n.Stated)
	}
}

// Survey begins a prediction, for a model that has learned something. The result
// holds until the pool is next used.
func (m *Model) Survey(p *Pool, r *workflow.Run) *Survey {
	in := m.inputsOf(r)
	return m.survey(p, m.Measure.logSize(&in), circumstancesOf(r))
}

func (m *Model) survey(p *Pool, logSize float64, c circumstances) *Survey {
	if m.Curves.Largest == 0 { // no run has had a size, so nothing says how much one matters
		logSize = 0
	}
	s := &p.survey
	s.Model = m
	s.pool = p
	s.logSize = logSize
	s.line = m.Curves.Line.at(math.Expm1(logSize))
	s.stranger = math.NaN()
	s.gatherEffects(m, p)
	s.findNeighbours()
	s.setBounds()
	s.castShared(c)
	s.weights = m.Record.weights(p.logPrior(), priorTrust*(1+1/(1+m.Record.Runs)))
	if len(m.Runs) == 1 { // nobody has a record, and a guess that has changed says the most
		s.weights[byGuess] = 1000
	}
	return s
}

// findNeighbours lists the runs nearest in size, on all nodes and on each.
func (s *Survey) findNeighbours() {
	s.all.count = 0
	s.own = slices.Grow(s.own[:0], len(s.Nodes))[:len(s.Nodes)]
	wanted := min(len(s.Runs), settings.many)
	for i := range s.own {
		s.own[i].count = 0
		wanted += min(s.Nodes[i].Runs, ownMany)
	}
	s.sizeOrder().outwards(s.Runs, s.logSize, &s.ties, func(c neighbour) bool {
		if s.all.count < settings.many {
			s.all.add(c)
			wanted--
		}
		own := &s.own[s.Runs[c.run].Node]
		if own.count < ownMany {
			own.add(c)
			wanted--
		}
		return wanted > 0
	})
}

func (s *Survey) setBounds() {
	seen, stated := noBounds, noBounds
	for i := range s.Runs {
		r := &s.Runs[i]
		seen = seen.including(float64(r.Log) - s.effects[r.Node])
		stated = stated.including(float64(r.Log) - s.stated[r.Node])
	}
	s.bounds = seen.widened(&s.Curves, s.logSize)
	s.statedBounds = stated.widened(&s.Curves, s.logSize)
}

// place is what is known of a type on one node.
type place struct {
	effect, stated float64
	own            *nearest // nil if the type has no runs there
}

func (s *Survey) place(h *workflow.Host) place {
	slot, known := s.slots[h.Node]
	if !known {
		return place{effect: s.pool.slowness(h), stated: statedEffect(h)}
	}
	return s.placeOf(slot)
}

func (s *Survey) placeOf(slot int) place {
	at := place{effect: s.effects[slot], stated: s.stated[slot]}
	if s.own[slot].count > 0 {
		at.own = &s.own[slot]
	}
	return at
}

// fromOtherNodes is what runs elsewhere lead one to expect, or NaN if there are none.
func (s *Survey) fromOtherNodes(own *nearest) float64 {
	var others nearest
	for i := range s.own {
		if &s.own[i] == own {
			continue
		}
		for _, c := range s.own[i].first(settings.few) {
			others.offer(c, settings.few)
		}
	}
	runs := others.first(settings.few)
	return (s.among(runs, onLine) + s.among(runs, onPower)) / 2
}
