package ensemble

import (
	"math"
	"slices"

	"github.com/verge-runtime/verge/core/workflow"
)

// The predictors. Most take the median of some runs, each carried from its own size to
// the task's along one of the curves. Stored errors are in this order.
const (
	byFew = iota // runs nearest in size
	byFewOnPower
	byNearest
	byMany
	byManyAsIs
	byLatest
	byOwnFew // the same, among the runs on this node
	byOwnMany
	byOwnLatest
	byLine
	byPower
	byBetween // the nearest smaller run and the nearest larger
	byGuess   // the workflow's own, corrected by how the latest turned out
	byOutside
)

type votes [byOutside + len(Outside{})]float64

// Outside holds the answers of predictors that live elsewhere, or NaN for none.
type Outside [2]float64

// NoOutside is an Outside with no answers.
var NoOutside = Outside{math.NaN(), math.NaN()}

const (
	latestRuns = 3
	ownMany    = 12
	// farthest is how far a prediction may go beyond all that has been seen: a hundredfold.
	farthest = 4.6
)

// Survey is the part of a prediction that is the same on every node.
type Survey struct {
	*Model
	pool    *Pool
	effects []float64 // by slot
	slots   map[string]int
	own     []ownRuns // by slot
	all     nearest

	logBytes, line  float64
	least, most     float64
	shared, weights votes
	stranger        float64 // the vote on a node with no runs, less its effect
}

// ownRuns are those on one node.
type ownRuns struct {
	nearest
	latest      [latestRuns]neighbour
	latestCount int
}

func (s *Survey) gatherEffects(m *Model, p *Pool) []float64 {
	if s.effects = s.effects[:0]; s.slots == nil {
		s.slots = map[string]int{}
	}
	clear(s.slots)
	for i := range m.Nodes {
		n := &m.Nodes[i]
		s.effects, s.slots[n.Name] = append(s.effects, p.slowness(&workflow.Host{Node: n.Name})+n.Own.Mean), i
	}
	return s.effects
}

// Survey begins a prediction, for a model that has learned something. The result
// holds until the pool is next used.
func (m *Model) Survey(p *Pool, r *workflow.Run) *Survey {
	s := &p.survey
	s.Model, s.pool, s.logBytes, s.line, s.stranger = m, p, math.Log1p(r.InputBytes), m.Curves.line(r.InputBytes), math.NaN()
	s.gatherEffects(m, p)
	s.scan()
	var latest [latestRuns]neighbour
	count := min(latestRuns, len(m.Runs))
	for i := range count {
		latest[i].run = int32(len(m.Runs) - 1 - i)
	}
	few, many, v := s.all.first(settings.few), s.all.first(settings.many), &s.shared
	v[byFew], v[byFewOnPower] = s.among(few, onLine), s.among(few, onPower)
	v[byNearest] = s.among(few[:1], asIs)
	v[byMany], v[byManyAsIs], v[byLatest] = s.among(many, onLine), s.among(many, asIs), s.among(latest[:count], onLine)
	v[byLine], v[byPower], v[byBetween], v[byGuess] = s.line, m.Curves.power(s.logBytes), s.between(), s.fromGuess(logGuess(r))

	best := slices.Min(m.Errors[:])
	for k, e := range m.Errors {
		s.weights[k] = 1
		for range settings.sharpness {
			s.weights[k] *= max((best+1e-9)/(e+1e-9), 1e-3)
		}
	}
	if m.Seen == 1 { // nobody has a record, and a guess that has changed says the most
		s.weights[byGuess] = 100
	}
	return s
}

// scan finds the neighbours, newest first so that the newest of equals win, and sets the bounds.
func (s *Survey) scan() {
	s.own = slices.Grow(s.own[:0], len(s.Nodes))[:len(s.Nodes)]
	for i := range s.own {
		s.own[i].reset()
		s.own[i].latestCount = 0
	}
	s.all.reset()
	least, most := math.Inf(1), math.Inf(-1)
	for i := len(s.Runs) - 1; i >= 0; i-- {
		r := &s.Runs[i]
		c, own := neighbour{float32(math.Abs(float64(r.LogBytes - float32(s.logBytes)))), int32(i)}, &s.own[r.Node]
		s.all.offer(c, settings.many)
		if own.offer(c, ownMany); own.latestCount < latestRuns {
			own.latest[own.latestCount] = c
			own.latestCount++
		}
		v := float64(r.Log) - s.effects[r.Node]
		if v < least {
			least = v
		}
		if v > most {
			most = v
		}
	}
	reach := min(0.5+2*float64(s.all.items[0].distance), farthest)
	s.least, s.most = least-reach, most+reach
}

type carry uint8

const (
	asIs carry = iota
	onLine
	onPower
)

func (s *Survey) carried(run int32, how carry) float64 {
	r := &s.Runs[run]
	v := float64(r.Log) - s.effects[r.Node]
	switch how {
	case onLine:
		v += s.line - float64(r.Line)
	case onPower:
		v += s.Curves.Exponent * (s.logBytes - float64(r.LogBytes))
	}
	return v
}

func (s *Survey) among(runs []neighbour, how carry) float64 {
	var values sample
	for _, c := range runs {
		values.add(s.carried(c.run, how))
	}
	return values.median()
}

func (s *Survey) between() float64 {
	a := s.all.items[0]
	smaller := func(c neighbour) bool { return s.Runs[c.run].LogBytes < float32(s.logBytes) }
	for _, b := range s.all.first(settings.many) {
		if a.distance > 0 && smaller(a) != smaller(b) {
			share := float64(a.distance / (a.distance + b.distance))
			return (1-share)*s.carried(a.run, onPower) + share*s.carried(b.run, onPower)
		}
	}
	return s.carried(a.run, onLine)
}

// fromGuess has nothing to say unless guesses differ. If they do, the bounds give it room.
func (s *Survey) fromGuess(log float64) float64 {
	const runs = 15
	var ratios sample
	differs := false
	for i := max(len(s.Runs)-runs, 0); i < len(s.Runs) && !math.IsNaN(log); i++ {
		if guess := s.Runs[i].LogGuess; !math.IsNaN(float64(guess)) {
			ratios.add(s.carried(int32(i), asIs) - float64(guess))
			differs = differs || guess != float32(log)
		}
	}
	if !differs {
		return math.NaN()
	}
	vote := clamp(log+ratios.median(), s.least-farthest, s.most+farthest)
	s.least, s.most = min(s.least, vote), max(s.most, vote)
	return vote
}

// node returns a node's effect on this type, and its runs if it has any.
func (s *Survey) node(h *workflow.Host) (float64, *ownRuns) {
	if slot, known := s.slots[h.Node]; known {
		return s.effects[slot], &s.own[slot]
	}
	return s.pool.slowness(h), nil
}

// fromOtherNodes is what runs elsewhere lead one to expect, or NaN if there are none.
func (s *Survey) fromOtherNodes(own *ownRuns) float64 {
	var others nearest
	others.reset()
	for i := range s.own {
		for _, c := range s.own[i].first(settings.few) {
			if &s.own[i] != own {
				others.offer(c, settings.few)
			}
		}
	}
	runs := others.first(settings.few)
	return (s.among(runs, onLine) + s.among(runs, onPower)) / 2
}
