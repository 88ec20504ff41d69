//go:build cgo

package ort

import (
	"fmt"
	"slices"
	"strings"

	"github.com/verge-runtime/verge/models/onnxpb"
)

// Some kernels keep lists of offsets on the heap, outside the arena, and make them even for a tensor that is empty
// along another axis. Sizes are known only as a graph runs, so operators are put before such a kernel that fail
// the run if an operand is too large. `make survey-onnx` measures every kernel, to keep this table true.

// scratchBytes bounds what one operator takes outside the arena. Operators run one at a time.
const scratchBytes = 64 << 20

// scratch is what a kernel takes for each value of some operands.
type scratch struct {
	operands      []int
	bytesPerValue int
}

var scratchOf = map[string]scratch{
	"BatchNormalization": {[]int{1}, 32},
	"Expand":             {[]int{0}, 8},
	"GatherND":           {[]int{1}, 16},
	"LogSoftmax":         {[]int{0}, 16},
	"OneHot":             {[]int{0}, 8},
	"Pad":                {[]int{1, 3}, 32},
	"ScatterElements":    {[]int{1}, 8},
	"ScatterND":          {[]int{1}, 16},
	"Slice":              {[]int{1, 2, 3, 4}, 64},
	"Softmax":            {[]int{0}, 16},
	"Split":              {[]int{1}, 16},
	"Squeeze":            {[]int{1}, 32},
	"TopK":               {[]int{0}, 8},
}

const (
	reductionBytes = 16  // for each value, unless they are a matrix
	productBytes   = 128 // for each pair of matrices that a MatMul multiplies
)

// limiter adds operators to a graph.
type limiter struct {
	graph  *onnxpb.GraphProto
	bounds *rankBounds
	names  int
}

// limitScratch reports whether it has changed the graph. Layers of constant weights over matrices, as most scorers are, need no change.
func limitScratch(g *onnxpb.GraphProto) bool {
	l := limiter{graph: g, bounds: newRankBounds(g)}
	nodes := g.Node
	for _, n := range nodes {
		l.bounds.ofNode(n) // before any operand is renamed
	}
	g.Node = nil
	for _, n := range nodes {
		l.limitOperator(n)
		g.Node = append(g.Node, n)
	}
	return len(g.Node) > len(nodes)
}

func (l *limiter) limitOperator(n *onnxpb.NodeProto) {
	needs := scratchOf[n.GetOpType()]
	switch kind := n.GetOpType(); {
	case kind == "MatMul" && len(n.Input) == 2:
		l.limitProduct(n)
	case kind == "Einsum":
		needs.bytesPerValue = reductionBytes
		for i := range n.Input {
			needs.operands = append(needs.operands, i)
		}
	case strings.HasPrefix(kind, "Reduce") || strings.HasPrefix(kind, "Arg"):
		needs = scratch{[]int{1}, reductionBytes}
		if l.rankOf(operand(n, 0)) > 2 {
			needs.operands = []int{0, 1}
		}
	}
	for _, i := range needs.operands {
		name, most := operand(n, i), scratchBytes/needs.bytesPerValue
		if name != "" && !l.isConstantWithin(name, most) {
			n.Input[i] = l.limit(n, []string{name}, 0, most)
		}
	}
}

func (l *limiter) limitProduct(n *onnxpb.NodeProto) {
	const most = scratchBytes / productBytes
	if len(l.bounds.known[n.Input[1]].GetDims()) == 2 { // it is then one product, whatever the other's shape
		return
	}
	if l.rankOf(n.Input...) > 2 {
		n.Input[1] = l.limit(n, []string{n.Input[1], n.Input[0]}, 2, most)
	}
	if l.rankOf(n.Input[0]) > 1 { // the other may be a vector, and then each row is a product
		n.Input[0] = l.limit(n, n.Input[:1], 1, most)
	}
}

func (l *limiter) rankOf(tensors ...string) (rank int) {
	for _, name := range tensors {
		rank = max(rank, l.bounds.ofTensor(name))
	}
	return rank
}

func (l *limiter) isConstantWithin(name string, most int) bool {
	t := l.bounds.known[name]
	return t != nil && !slices.Contains(t.Dims, 0) && valueCount(t.Dims) < float64(most)
}

// limit returns the first of some tensors, under a name that can be read only if their common shape has
// fewer than most values. That leaves out some last axes, and counts an empty axis as one.
func (l *limiter) limit(n *onnxpb.NodeProto, tensors []string, leftOut, most int) string {
	rank := max(l.rankOf(tensors...), 1)
	var axes []int64
	for axis := -rank; axis < -leftOut; axis++ {
		axes = append(axes, int64(axis))
	}
	padding, counted := l.integers(slices.Repeat([]int64{1}, rank)...), l.integers(axes...)
	lengths := []string{l.real(1)}
	for _, name := range tensors {
		padded := l.add("Concat", []string{padding, l.add("Shape", []string{name})}, integerAttribute("axis", 0))
		lengths = append(lengths, l.cast(l.add("Gather", []string{padded, counted}), onnxpb.TensorProto_FLOAT))
	}
	count := l.add("ReduceProd", []string{l.add("Max", lengths)})
	excess := l.cast(l.add("Div", []string{count, l.real(float32(most))}), onnxpb.TensorProto_INT64)
	// Any excess is out of range here, and ONNX Runtime's error gives the operator's name.
	zero := l.add("Gather", []string{l.integers(0), excess})
	l.graph.Node[len(l.graph.Node)-1].Name = new(fmt.Sprintf("%s: this %s would pass the limit of %d MiB of working memory", zero, n.GetOpType(), scratchBytes>>20))
	shape := l.add("Add", []string{l.add("Shape", tensors[:1]), zero})
	return l.add("Reshape", []string{tensors[0], shape})
}

func (l *limiter) newName() string {
	l.names++
	return fmt.Sprint(cutPrefix, "scratch.", l.names)
}

func (l *limiter) add(kind string, inputs []string, attributes ...*onnxpb.AttributeProto) (output string) {
	output = l.newName()
	l.graph.Node = append(l.graph.Node, &onnxpb.NodeProto{OpType: &kind, Input: slices.Clone(inputs), Output: []string{output}, Attribute: attributes})
	return output
}

func (l *limiter) cast(name string, to onnxpb.TensorProto_DataType) string {
	return l.add("Cast", []string{name}, integerAttribute("to", int64(to)))
}

func (l *limiter) integers(values ...int64) string {
	t := index(l.newName(), 0)
	t.Dims, t.Int64Data = []int64{int64(len(values))}, values
	l.graph.Initializer = append(l.graph.Initializer, t)
	return t.GetName()
}

func (l *limiter) real(value float32) string {
	t := &onnxpb.TensorProto{Name: new(l.newName()), DataType: new(int32(onnxpb.TensorProto_FLOAT)), Dims: []int64{1}, FloatData: []float32{value}}
	l.graph.Initializer = append(l.graph.Initializer, t)
	return t.GetName()
}

func integerAttribute(name string, value int64) *onnxpb.AttributeProto {
	return &onnxpb.AttributeProto{Name: &name, Type: onnxpb.AttributeProto_INT.Enum(), I: &value}
}
