//go:build cgo

package ort

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/verge-runtime/verge/models/onnxpb"
)

const cutStart, cutEnd = cutPrefix + "start", cutPrefix + "end"

// rankOperands gives the operand that has a value for each axis that an operator makes.
var rankOperands = map[string]int{"ConstantOfShape": 0, "Expand": 1, "Reshape": 1, "Unsqueeze": 1}

// confine changes a model, if need be, so that it takes little memory outside the arena.
func confine(data []byte) ([]byte, error) {
	model, err := parse(data)
	if err != nil {
		return nil, err
	}
	isCut := cutShapes(model)
	isLimited := limitScratch(model.Graph)
	if !isCut && !isLimited {
		return data, nil
	}
	return proto.Marshal(model)
}

// cutShapes puts a Slice before each shape that is long or is computed, which keeps its first
// maxStatedRank values. That changes no real shape. It reports whether it changed the graph.
func cutShapes(model *onnxpb.ModelProto) bool {
	g := model.Graph
	known := constants(g)
	var nodes []*onnxpb.NodeProto
	for i, n := range g.Node {
		at, makesAxes := rankOperands[n.GetOpType()]
		shape := operand(n, at)
		_, short := shortLength(known[shape])
		if makesAxes && shape != "" && !short {
			n.Input[at] = fmt.Sprint(cutPrefix, i)
			nodes = append(nodes, cutNode(model, shape, n.Input[at]))
		}
		nodes = append(nodes, n)
	}
	if len(nodes) == len(g.Node) {
		return false
	}
	g.Node = nodes
	g.Initializer = append(g.Initializer, index(cutStart, 0), index(cutEnd, maxStatedRank))
	return true
}

func cutNode(model *onnxpb.ModelProto, from, to string) *onnxpb.NodeProto {
	n := &onnxpb.NodeProto{OpType: new("Slice"), Input: []string{from, cutStart, cutEnd}, Output: []string{to}}
	for _, set := range model.OpsetImport {
		standard := set.GetDomain() == "" || set.GetDomain() == "ai.onnx"
		if standard && set.GetVersion() < 10 { // when the bounds were attributes
			n.Input = n.Input[:1]
			n.Attribute = []*onnxpb.AttributeProto{indexAttribute("starts", 0), indexAttribute("ends", maxStatedRank)}
		}
	}
	return n
}

func indexAttribute(name string, value int64) *onnxpb.AttributeProto {
	return &onnxpb.AttributeProto{Name: &name, Type: onnxpb.AttributeProto_INTS.Enum(), Ints: []int64{value}}
}

func index(name string, value int64) *onnxpb.TensorProto {
	return &onnxpb.TensorProto{Name: &name, DataType: new(int32(onnxpb.TensorProto_INT64)), Dims: []int64{1}, Int64Data: []int64{value}}
}
