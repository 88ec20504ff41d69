// Package ensemble learns an amount, such as the run time of one type of task, from a
// window of runs. Simple predictors vote, each weighted by how little it has erred.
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

// settings are the choices that matter most. A test chooses them again with each public
// history left out in turn.
var settings = struct {
	few, many                 int     // neighbours
	sharpness, haste          float64 // how much a predictor's long and short records count
	nodeVariance, ownVariance float64 // of a new node's effect on all types, and on one
}{few: 5, many: 24, sharpness: 1.2, haste: 2.5, nodeVariance: 0.1, ownVariance: 0.05}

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
	Window  int
	Runs    []run    // oldest first
	Inputs  []inputs // of the latest runs, from the first whose inputs were given apart
	Measure measure
	Nodes   []node
	Curves  curves
	Record  record
	Margin  Margin
	Ceiling Ceiling

	Seen      int // runs ever learned
	FitAt     int // the count at which the curves are next fitted
	MeasureAt int // the count at which the measure is next chosen

	order sizeOrder // nil until it is needed
}

func (m *Model) sizeOrder() sizeOrder {
	if m.order == nil {
		m.order = orderOf(m.Runs)
	}
	return m.order
}

type run struct {
	_ struct{} `cbor:",toarray"` // the first format has no names
	// LogSize is a float64 so that sizes a byte apart differ, up to a hundred terabytes.
	LogSize  float64
	Log      float32
	LogGuess float32 // NaN if there was none
	Line     float32 // the straight line's value here
	Node     uint16
	// SubmittedS is a Unix time, or 0. The first format does not have it.
	SubmittedS float64 `cbor:"-"`
}

type node struct {
	Name   string
	Runs   int     // in the window; with none, the slot is free
	Stated float64 // the effect that its stated speed implies
	Own    effect
}

// Learn adds a run, given what the outside predictors said of it.
func (m *Model) Learn(p *Pool, r *workflow.Run, amount float64, outside Outside) {
	log := toLog(amount)
	shared := p.admit(&r.Host)
	expected := math.NaN()
	if m.Seen == 0 {
		m.Margin = p.NewMargin()
	} else {
		s := m.Survey(p, r)
		at := s.place(&r.Host)
		mid := s.score(at, outside, log)
		p.learnPrior(m)
		m.Margin.learn(p, log-mid)
		expected = at.effect + s.fromOtherNodes(at.own)
	}
	m.Ceiling.Learn(amount, &r.Host)
	m.keepLatest(m.Window - 1)
	slot := m.add(r, log)
	if !math.IsNaN(expected) {
		blame(shared, &m.Nodes[slot].Own, log-expected, m.Margin.Spread)
	}
	if len(m.Inputs) > 0 && m.Seen >= m.MeasureAt {
		m.chooseMeasure(p)
	}
	if m.Seen >= m.FitAt {
		m.refit(p)
	}
}

// add appends a run to the window, and returns the slot of its node.
func (m *Model) add(r *workflow.Run, log float64) int {
	slot := m.slotFor(r.Node)
	m.Nodes[slot].Runs++
	m.Nodes[slot].Stated = statedEffect(&r.Host)
	in := m.inputsOf(r)
	if len(r.InputSizes) > 1 || len(m.Inputs) > 0 {
		m.Inputs = append(m.Inputs, in)
	}
	logSize := m.Measure.logSize(&in)
	line := m.Curves.Line.at(math.Expm1(logSize))
	c := circumstancesOf(r)
	m.Runs = append(m.Runs, run{
		LogSize: logSize, Log: float32(log), Line: float32(line), Node: uint16(slot),
		LogGuess: c.logGuess, SubmittedS: c.submittedS,
	})
	if m.order != nil {
		m.order = m.order.withNewest(m.Runs)
	}
	m.Curves.include(logSize)
	m.Seen++
	return slot
}

// keepLatest drops all but so many runs.
func (m *Model) keepLatest(count int) {
	dropped := max(len(m.Runs)-count, 0)
	for _, r := range m.Runs[:dropped] {
		m.Nodes[r.Node].Runs--
	}
	m.Runs = slices.Delete(m.Runs, 0, dropped)
	m.order = m.order.withoutOldest(dropped)
	m.Inputs = slices.Delete(m.Inputs, 0, max(len(m.Inputs)-count, 0))
}

func (m *Model) slotFor(name string) int {
	slot := slices.IndexFunc(m.Nodes, func(n node) bool { return n.Name == name })
	if slot >= 0 {
		return slot
	}
	slot = slices.IndexFunc(m.Nodes, func(n node) bool { return n.Runs == 0 })
	if slot < 0 {
		slot = len(m.Nodes)
		m.Nodes = append(m.Nodes, node{})
	}
	m.Nodes[slot] = node{Name: name, Own: effect{Variance: settings.ownVariance}}
	return slot
}

// Upgrade completes a model that was stored with its runs, nodes and margin, but with
// no ceiling and with the curves and records of other predictors.
func (m *Model) Upgrade(p *Pool) {
	if len(m.Runs) == 0 {
		return
	}
	// Stated speeds were not stored. Until a node's next run, its learned one stands in.
	for i := range m.Nodes {
		m.Nodes[i].Stated = p.slowness(&workflow.Host{Node: m.Nodes[i].Name})
	}
	for _, r := range m.Runs {
		m.Ceiling.Learn(fromLog(float64(r.Log)), &workflow.Host{Speed: math.Exp(-m.Nodes[r.Node].Stated)})
	}
	m.replay(p)
}

// replay builds the predictors' record afresh, by predicting each of the latest runs
// from those before it.
func (m *Model) replay(p *Pool) {
	const replayed = 32
	all := m.Runs
	first := max(len(all)-replayed, 1)
	m.Record = record{}
	m.order = orderOf(all[:first])
	for i := first; i < len(all); i++ {
		m.Runs = all[:i]
		if i == first || i < replayed {
			m.refit(p)
		}
		r := &all[i]
		s := m.survey(p, r.LogSize, circumstances{r.LogGuess, r.SubmittedS})
		s.score(s.placeOf(int(r.Node)), NoOutside, float64(r.Log))
		r.Line = float32(s.line)
		m.Curves.include(r.LogSize)
		m.order = m.order.withNewest(all[:i+1])
	}
	m.Runs = all
	m.refit(p)
}
