package chart

import (
	"cmp"
	"maps"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Span is a task's time on a node.
type Span struct {
	Node       string
	FromS, ToS float64
	Colour     int
}

// MostNodes is how many a timeline shows: those with the most spans.
const MostNodes = 40

// band holds a node's spans, in lanes within which none overlap.
type band struct {
	top   float64
	unitS float64
	lanes [][]Span
}

// Timeline returns a figure with a band for each node.
func Timeline(spans []Span) *Figure {
	byNode, endS := map[string][]Span{}, 1e-3
	for _, s := range slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return cmp.Compare(a.FromS, b.FromS) }) {
		byNode[s.Node], endS = append(byNode[s.Node], s), max(endS, s.ToS)
	}
	nodes := slices.SortedFunc(maps.Keys(byNode), func(a, b string) int { return cmp.Or(len(byNode[b])-len(byNode[a]), cmp.Compare(a, b)) })
	nodes = slices.Sorted(slices.Values(nodes[:min(len(nodes), MostNodes)]))
	unit, unitS := TimeUnit(endS)
	f, ticks := New(unit, ""), plot.ConstantTicks{}
	for i, node := range nodes {
		b := &band{top: float64(-i), unitS: unitS}
		for _, s := range byNode[node] {
			k := slices.IndexFunc(b.lanes, func(lane []Span) bool { return lane[len(lane)-1].ToS <= s.FromS })
			if k < 0 {
				k, b.lanes = len(b.lanes), append(b.lanes, nil)
			}
			b.lanes[k] = append(b.lanes[k], s)
		}
		f.Add(b)
		ticks = append(ticks, plot.Tick{Value: b.top - 0.5, Label: short(node)})
	}
	f.X.Min, f.X.Max, f.Y.Min, f.Y.Max = 0, endS/unitS, float64(-len(nodes)), 0
	f.Y.Tick.Marker, f.Y.Tick.Length, f.heightPx = ticks, 0, 50+len(nodes)*min(max(300/max(len(nodes), 1), 22), 56)
	return f
}

func (b *band) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	height := 0.84 / float64(len(b.lanes))
	for k, lane := range b.lanes {
		top, bottom := y(b.top-0.08-height*float64(k)), y(b.top-0.08-height*(float64(k)+0.9))
		for _, s := range lane {
			left := x(s.FromS / b.unitS)
			right := max(x(s.ToS/b.unitS)-pixel/2, left+pixel/2)
			c.FillPolygon(colour(s.Colour), []vg.Point{{X: left, Y: top}, {X: right, Y: top}, {X: right, Y: bottom}, {X: left, Y: bottom}})
		}
	}
}
