package ort

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/verge-runtime/verge/models/onnxpb"
)

const (
	maxOperators    = 512
	maxTensorValues = 1 << 24
)

// Vet refuses a graph that does more than score its inputs, before ONNX Runtime sees it.
// It must have the given output, and may also use the given operators.
func Vet(data []byte, output string, also ...string) (*onnxpb.ModelProto, error) {
	model, err := parse(data)
	if err != nil {
		return nil, err
	}
	g := model.Graph
	switch {
	case len(g.Node) > maxOperators:
		return nil, fmt.Errorf("it has %d operators; the limit is %d", len(g.Node), maxOperators)
	case len(model.Functions)+len(model.TrainingInfo)+len(g.SparseInitializer) > 0:
		return nil, errors.New("it has functions, training graphs or sparse tensors, which Verge does not run")
	case !slices.ContainsFunc(g.Output, func(v *onnxpb.ValueInfoProto) bool { return v.GetName() == output }):
		return nil, fmt.Errorf("it has no output named %q", output)
	}
	allowed := slices.Concat(plainOperators, sizingOperators, also)
	known := constants(g)
	tensors := slices.Clone(g.Initializer)
	for _, n := range g.Node {
		if err := checkOperator(n, allowed); err != nil {
			return nil, err
		}
		if err := checkWindow(n, known); err != nil {
			return nil, err
		}
		for _, a := range n.Attribute {
			tensors = append(append(tensors, a.T), a.Tensors...)
		}
	}
	for _, t := range tensors {
		if err := checkTensor(t); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", t.GetName(), err)
		}
	}
	if err := checkRanks(g); err != nil {
		return nil, err
	}
	return model, nil
}

func parse(data []byte) (*onnxpb.ModelProto, error) {
	var model onnxpb.ModelProto
	if err := (proto.UnmarshalOptions{RecursionLimit: 32}).Unmarshal(data, &model); err != nil || model.Graph == nil {
		return nil, errors.New("it is truncated, or not an ONNX model")
	}
	return &model, nil
}

func checkOperator(n *onnxpb.NodeProto, allowed []string) error {
	domain := n.GetDomain()
	if domain != "" && domain != "ai.onnx" || !slices.Contains(allowed, n.GetOpType()) {
		return fmt.Errorf("it uses the operator %q, which Verge does not run", strings.TrimPrefix(domain+"."+n.GetOpType(), "."))
	}
	for _, a := range n.Attribute {
		if a.G != nil || a.SparseTensor != nil || len(a.Graphs)+len(a.SparseTensors) > 0 {
			return fmt.Errorf("its %s holds a graph or a sparse tensor, which Verge does not run", n.GetOpType())
		}
		if makesStrings(n, a) {
			return fmt.Errorf("its %s makes strings, which Verge does not run", n.GetOpType())
		}
	}
	return nil
}

// makesStrings matters because a string's bytes lie outside the arena, so its cap would not count them.
func makesStrings(n *onnxpb.NodeProto, a *onnxpb.AttributeProto) bool {
	switch n.GetOpType() {
	case "Cast":
		return a.GetName() == "to" && a.GetI() == int64(onnxpb.TensorProto_STRING)
	case "Constant":
		return strings.HasPrefix(a.GetName(), "value_string")
	}
	return false
}

func checkTensor(t *onnxpb.TensorProto) error {
	if t.GetDataLocation() != onnxpb.TensorProto_DEFAULT || len(t.GetExternalData()) > 0 {
		return errors.New("it refers to data outside the file, which Verge reads only from a policy's folder")
	}
	if t.GetDataType() == int32(onnxpb.TensorProto_STRING) {
		return errors.New("it holds strings, which Verge does not run")
	}
	if len(t.GetDims()) > maxStatedRank {
		return fmt.Errorf("it has more than %d axes", maxStatedRank)
	}
	count := valueCount(t.GetDims())
	if count < 0 || count > maxTensorValues {
		return fmt.Errorf("its shape %v is larger than Verge allows", t.GetDims())
	}
	return nil
}

// valueCount is a float so that it cannot overflow.
func valueCount(dims []int64) float64 {
	count := 1.0
	for _, d := range dims {
		count *= float64(d)
	}
	return count
}
