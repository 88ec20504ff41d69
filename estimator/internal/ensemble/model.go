// Package ensemble learns an amount, such as the run time of one type of task, from a
// window of runs. A dozen simple predictors vote, each weighted by how little it has
// erred lately.
//
// It works on logarithms, in which the amount is the sum of a curve over input size,
// an effect of the node, and a residual that like runs share. Exported fields are the
// stored state.
package ensemble

import (
	"math"
	"slices"

	"github.com/verge-runtime/verge/core/workflow"
)

// settings are the choices that were tuned on public histories. A test checks them by
// leaving each history out in turn.
var settings = struct {
	few, many                 int     // neighbours
	keep                      float64 // of a predictor's past errors, at each run
	sharpness                 int     // a vote weighs its predictor's error to the minus this
	nodeVariance, ownVariance float64 // of a new node's effect on all types, and on one
}{few: 3, many: 24, keep: 0.98, sharpness: 6, nodeVariance: 0.3, ownVariance: 0.03}

// tiny keeps an amount of 0 finite as a logarithm.
const tiny = 0.01

func toLog(amount float64) float64 { return math.Log(amount + tiny) }
func fromLog(log float64) float64  { return max(math.Exp(log)-tiny, 0) }

func clamp(v, least, most float64) float64 {
	if v < least {
		return least
	} else if v > most {
		return most
	}
	return v
}

// Model is what has been learned of one type. Its zero value needs a Window.
type Model struct {
	Window int
	Runs   []run // oldest first
	Nodes  []node
	Curves curves
	Seen   int // runs ever learned
	FitAt  int // the count at which the curves are next fitted
	Errors votes
	Margin Margin
}

type run struct {
	_             struct{} `cbor:",toarray"` // stored without the names
	LogBytes, Log float32
	LogGuess      float32 // NaN if there was none
	Line          float32 // the straight line's value here
	Node          uint16
}

type node struct {
	Name string
	Runs int // in the window; with none, the slot is free
	Own  effect
}

// Learn adds a run, given what the outside predictors said of it.
func (m *Model) Learn(p *Pool, r *workflow.Run, amount float64, outside Outside) {
	log, shared := toLog(amount), p.admit(&r.Host)
	expected := math.NaN()
	if m.Seen == 0 {
		m.Margin = p.NewMargin()
	} else {
		s := m.Survey(p, r)
		effect, own := s.node(&r.Host)
		v := s.votes(effect, own, outside)
		mid := s.combine(&v)
		m.score(&v, mid, log)
		m.Margin.learn(p, log-mid)
		expected = effect + s.fromOtherNodes(own)
	}
	if len(m.Runs) >= m.Window {
		m.Nodes[m.Runs[0].Node].Runs--
		m.Runs = slices.Delete(m.Runs, 0, 1)
	}
	slot := m.slotFor(r.Node)
	if m.Nodes[slot].Runs++; !math.IsNaN(expected) {
		blame(shared, &m.Nodes[slot].Own, log-expected, m.Margin.Spread)
	}
	m.Runs = append(m.Runs, run{
		LogBytes: float32(math.Log1p(r.InputBytes)), Log: float32(log), LogGuess: float32(logGuess(r)), Line: float32(m.Curves.line(r.InputBytes)), Node: uint16(slot),
	})
	if m.Seen++; m.Seen >= m.FitAt {
		m.FitAt = m.Seen + 1 + len(m.Runs)/16
		m.refit(p)
	}
}

func logGuess(r *workflow.Run) float64 {
	if r.GuessS > 0 {
		return toLog(r.GuessS)
	}
	return math.NaN()
}

func (m *Model) slotFor(name string) int {
	slot := slices.IndexFunc(m.Nodes, func(n node) bool { return n.Name == name })
	if slot >= 0 {
		return slot
	}
	if slot = slices.IndexFunc(m.Nodes, func(n node) bool { return n.Runs == 0 }); slot < 0 {
		slot, m.Nodes = len(m.Nodes), append(m.Nodes, node{})
	}
	m.Nodes[slot] = node{Name: name, Own: effect{Variance: settings.ownVariance}}
	return slot
}

// worstError caps what one wild run can do to any average of errors.
const worstError = 2

// score charges each predictor its error, somewhat more on long runs, where errors
// cost more. One that gave no answer is charged a little more than the vote erred, so
// that it has to earn its say.
func (m *Model) score(v *votes, mid, log float64) {
	const abstaining = 1.3
	weight := math.Exp(clamp(log, mid-1, mid+1) / 2)
	for k, vote := range v {
		miss := math.Abs(vote - log)
		if math.IsNaN(vote) {
			miss = abstaining * math.Abs(mid-log)
		}
		m.Errors[k] = settings.keep*m.Errors[k] + weight*min(miss, worstError)
	}
}
