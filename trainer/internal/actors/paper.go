package actors

import (
	"errors"
	"unsafe"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/trainer/internal/graph"
	"github.com/verge-runtime/verge/trainer/internal/nn"
)

// Paper is the scheduling paper's architecture: the state of its section 4.2 as one
// flat vector, and the networks of its Table 3, of which the node actor has one for
// each tier. It serves one cluster only.
type Paper struct {
	tiers [2][]int // the nodes of each tier
	place []int    // of each node within its tier
}

// scaled is one column of the state. The paper does not say how it scales them;
// each is divided by a size typical of its experiment, and squashed.
type scaled struct {
	offset  uintptr
	typical float32
}

var (
	paperTask = []scaled{
		{unsafe.Offsetof(task{}.RuntimeS), 100},
		{unsafe.Offsetof(task{}.MemoryBytes), 1e9},
		{unsafe.Offsetof(task{}.DeadlineS), 100},
	}
	paperNode = []scaled{
		{unsafe.Offsetof(node{}.HeldInputBytes), 5e9},
		{unsafe.Offsetof(node{}.Cores), 16},
		{unsafe.Offsetof(node{}.Utilisation), 0.5},
		{unsafe.Offsetof(node{}.MemoryBytes), 32e9},
		{unsafe.Offsetof(node{}.MemoryUsed), 0.5},
		{unsafe.Offsetof(node{}.BandwidthBps), 1e9},
		{unsafe.Offsetof(node{}.LinkBacklogS), 10},
		{unsafe.Offsetof(node{}.Speed), 1},
		{unsafe.Offsetof(node{}.IdleWatts), 100},
		{unsafe.Offsetof(node{}.BusyWatts), 300},
		{unsafe.Offsetof(node{}.WaitS), 50},
	}
	paperNames = []string{"tier", "edge", "cloud"}
)

// NewPaper returns the architecture for a cluster.
func NewPaper(c *cluster.Cluster) *Paper {
	p := &Paper{}
	for i, n := range c.Nodes {
		p.place = append(p.place, len(p.tiers[n.Tier]))
		p.tiers[n.Tier] = append(p.tiers[n.Tier], i)
	}
	return p
}

func (p *Paper) widths(outputs int) []int {
	return []int{len(paperTask) + len(p.place)*len(paperNode), 100, 100, max(outputs, 1)}
}

// Shape implements Arch.
func (p *Paper) Shape() nn.Shape {
	return nn.Shape{p.widths(2), p.widths(len(p.tiers[0])), p.widths(len(p.tiers[1]))}
}

// CriticWidths implements Arch.
func (p *Paper) CriticWidths() []int { return p.widths(1) }

// Bind implements Arch.
func (p *Paper) Bind(net *nn.Net) Actors { return &paperActors{Paper: p, net: net} }

type paperActors struct {
	*Paper
	net           *nn.Net
	input, scores []float32
	outputs       [3][]float32
	logits        []Logits
}

func appendScaled(state, row []float32, columns []scaled) []float32 {
	for _, c := range columns {
		state = append(state, softsign(row[c.offset/4]*(1/c.typical)))
	}
	return state
}

func (a *paperActors) Observe(o *observation.Observation, d *Decision, _ bool) Logits {
	d.Input, d.Nodes = appendScaled(d.Input[:0], o.TaskValues(), paperTask), d.Nodes[:0]
	for i := range o.Len() {
		d.Input = appendScaled(d.Input, o.NodeValues()[i*observation.NodeColumns:], paperNode)
	}
	d.State = d.Input
	for _, nodes := range a.tiers {
		d.Edges = len(d.Nodes)
		for _, i := range nodes {
			if o.Eligible(i) {
				d.Nodes = append(d.Nodes, int32(i))
			}
		}
	}
	return a.Forward([]*Decision{d})[0]
}

func (a *paperActors) Forward(batch []*Decision) []Logits {
	a.input, a.logits = a.input[:0], a.logits[:0]
	offered := 0
	for _, d := range batch {
		a.input, offered = append(a.input, d.Input...), offered+len(d.Nodes)
	}
	for i, m := range a.net.MLPs {
		a.outputs[i] = m.Forward(a.input)
	}
	a.scores = nn.Resize(a.scores, offered)
	scores := a.scores
	for i, d := range batch {
		for k := range d.Nodes {
			scores[k] = *a.output(i, d, k)
		}
		a.logits, scores = append(a.logits, Logits{a.outputs[0][2*i:][:2], scores[:len(d.Nodes)]}), scores[len(d.Nodes):]
	}
	return a.logits
}

// output finds the score of a decision's k-th node among the node actor's outputs.
func (a *paperActors) output(row int, d *Decision, k int) *float32 {
	tier := 0
	if k >= d.Edges {
		tier = 1
	}
	return &a.outputs[1+tier][row*len(a.tiers[tier])+a.place[d.Nodes[k]]]
}

func (a *paperActors) Backward(batch []*Decision) {
	clear(a.outputs[1])
	clear(a.outputs[2])
	for i, d := range batch {
		for k, grad := range a.logits[i].Nodes {
			*a.output(i, d, k) = grad
		}
	}
	for i, m := range a.net.MLPs {
		m.Backward(a.outputs[i], false)
	}
}

// exportState adds the flat state to a new graph.
func (p *Paper) exportState(name string) (g graph.Graph, state string) {
	g = graph.New(name)
	pick := func(input string, rows, width int, columns []scaled) string {
		weights := make([]float32, width*len(columns))
		for i, c := range columns {
			weights[int(c.offset/4)*len(columns)+i] = 1 / c.typical
		}
		return g.Op("MatMul", g.Input(input, rows, width), g.Floats(input+".scale", weights, int64(width), int64(len(columns))))
	}
	nodes := len(p.place)
	return g, g.Op("Softsign", g.JoinColumns(
		pick(bundle.TaskInput, 1, observation.TaskColumns, paperTask),
		g.Reshape(pick(bundle.NodesInput, nodes, observation.NodeColumns, paperNode), 1, nodes*len(paperNode))))
}

// Export implements Arch.
func (p *Paper) Export(net *nn.Net) (tierFile, nodeFile []byte, err error) {
	g, state := p.exportState("tier_actor")
	g.MLP(paperNames[0], net.MLPs[0], state)
	if tierFile, err = g.Finish(bundle.TierScores, 1, 2); err != nil {
		return nil, nil, err
	}

	// The two tiers' outputs are joined, then put in the cluster's order.
	g, state = p.exportState("node_actor")
	joined := g.JoinColumns(g.MLP(paperNames[1], net.MLPs[1], state), g.MLP(paperNames[2], net.MLPs[2], state))
	nodes := len(p.place)
	var order []float32
	for _, members := range p.tiers {
		rows := make([]float32, max(len(members), 1)*nodes)
		for k, i := range members {
			rows[k*nodes+i] = 1
		}
		order = append(order, rows...)
	}
	g.Reshape(g.Op("MatMul", joined, g.Floats("order", order, int64(len(order)/nodes), int64(nodes))), nodes, 1)
	nodeFile, err = g.Finish(bundle.NodeScores, nodes, 1)
	return tierFile, nodeFile, err
}

// Import implements Arch.
func (p *Paper) Import(b *bundle.Bundle, net *nn.Net) (err error) {
	for i, file := range [][]byte{b.Tier, b.Node, b.Node} {
		err = errors.Join(err, graph.ReadMLP(file, paperNames[i], net.MLPs[i]))
	}
	return err
}
