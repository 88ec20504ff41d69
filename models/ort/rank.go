package ort

import (
	"fmt"
	"slices"
	"strings"

	"github.com/verge-runtime/verge/models/onnxpb"
)

// ONNX Runtime keeps shapes outside its arena, and works them out as it loads a graph. A tensor of
// one value and ten million axes, which takes two operators to make, would cost it gigabytes.

const (
	maxStatedRank  = 16   // of a tensor in the file, and of one whose shape is an operand
	maxDerivedRank = 1024 // checkRanks overestimates, so this is far above what any scorer has
	cutPrefix      = "verge.cut."
)

// constants returns the tensors whose values are in the file, by name. Only their shapes are of use.
func constants(g *onnxpb.GraphProto) map[string]*onnxpb.TensorProto {
	all := map[string]*onnxpb.TensorProto{}
	for _, t := range g.Initializer {
		all[t.GetName()] = t
	}
	for _, n := range g.Node {
		if n.GetOpType() != "Constant" || len(n.Output) != 1 || len(n.Attribute) != 1 {
			continue
		}
		switch a := n.Attribute[0]; a.GetName() {
		case "value":
			all[n.Output[0]] = a.T
		case "value_int":
			all[n.Output[0]] = &onnxpb.TensorProto{}
		case "value_ints":
			all[n.Output[0]] = &onnxpb.TensorProto{Dims: []int64{int64(len(a.Ints))}}
		}
	}
	return all
}

// shortLength returns the length of a constant that is short enough for a shape.
func shortLength(t *onnxpb.TensorProto) (length int, ok bool) {
	if t == nil || valueCount(t.Dims) > maxStatedRank {
		return maxStatedRank, false
	}
	return int(valueCount(t.Dims)), true
}

func operand(n *onnxpb.NodeProto, i int) string {
	if i < len(n.Input) {
		return n.Input[i]
	}
	return ""
}

// checkRanks bounds the number of axes of each tensor, given that cutShapes will be applied.
func checkRanks(g *onnxpb.GraphProto) error {
	for _, v := range slices.Concat(g.Input, g.Output, g.ValueInfo) {
		if len(v.GetType().GetTensorType().GetShape().GetDim()) > maxStatedRank {
			return fmt.Errorf("tensor %q has more than %d axes", v.GetName(), maxStatedRank)
		}
		if strings.HasPrefix(v.GetName(), cutPrefix) {
			return fmt.Errorf("tensor %q has a name that Verge keeps for itself", v.GetName())
		}
	}
	b := newRankBounds(g)
	for _, n := range g.Node {
		if b.ofNode(n) > maxDerivedRank {
			return fmt.Errorf("its %s may make a tensor of more than %d axes", n.GetOpType(), maxDerivedRank)
		}
	}
	return nil
}

// rankBounds works back from a tensor, since ONNX Runtime takes operators in any order.
type rankBounds struct {
	known  map[string]*onnxpb.TensorProto
	makers map[string]*onnxpb.NodeProto
	ranks  map[string]int // of inputs and constants
	made   map[*onnxpb.NodeProto]int
}

func newRankBounds(g *onnxpb.GraphProto) *rankBounds {
	b := &rankBounds{
		known: constants(g), makers: map[string]*onnxpb.NodeProto{},
		ranks: map[string]int{"": 0}, made: map[*onnxpb.NodeProto]int{}, // "" is an operand that is left out
	}
	for _, v := range g.Input {
		b.ranks[v.GetName()] = maxStatedRank
		if shape := v.GetType().GetTensorType().GetShape(); shape != nil { // which ONNX Runtime holds it to
			b.ranks[v.GetName()] = len(shape.Dim)
		}
	}
	for name, t := range b.known {
		b.ranks[name] = len(t.GetDims())
	}
	for _, n := range g.Node {
		for _, name := range n.Output {
			b.makers[name] = n
		}
	}
	return b
}

func (b *rankBounds) ofTensor(name string) int {
	rank, stated := b.ranks[name]
	if stated || b.makers[name] == nil {
		return rank
	}
	return b.ofNode(b.makers[name])
}

func (b *rankBounds) ofNode(n *onnxpb.NodeProto) int {
	if _, begun := b.made[n]; !begun {
		b.made[n] = 0 // which ends a cycle; ONNX Runtime will refuse that
		b.made[n] = min(b.derive(n), maxDerivedRank+1)
	}
	return b.made[n]
}

func (b *rankBounds) derive(n *onnxpb.NodeProto) int {
	most, sum := 0, 0
	for _, name := range n.Input {
		rank := b.ofTensor(name)
		most = max(most, rank)
		sum = min(sum+rank, 2*maxDerivedRank)
	}
	switch n.GetOpType() {
	case "Shape", "Size":
		return 1
	case "Flatten":
		return 2
	case "ConstantOfShape":
		return b.lengthOf(operand(n, 0))
	case "Reshape":
		return b.lengthOf(operand(n, 1))
	case "Expand":
		return max(most, b.lengthOf(operand(n, 1)))
	case "Gather", "GatherND":
		return max(most, sum-1)
	case "Einsum":
		return min(sum, most+einsumLetters(n))
	case "OneHot":
		return most + 1
	case "Unsqueeze":
		if len(n.Input) == 1 { // before opset 13
			return most + len(attributeInts(n, "axes"))
		}
		return most + b.lengthOf(operand(n, 1))
	}
	return max(most, 1)
}

// lengthOf bounds the length of an operand that lists axes.
func (b *rankBounds) lengthOf(name string) int {
	length, _ := shortLength(b.known[name])
	return length
}

// einsumLetters counts the axes that an equation names. Any others are under its dots.
func einsumLetters(n *onnxpb.NodeProto) int {
	letters := map[byte]bool{}
	for _, a := range n.Attribute {
		for _, c := range a.S {
			if c >= 'A' {
				letters[c] = true
			}
		}
	}
	return len(letters)
}
