package onnxhost

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/models/onnxpb"
)

const maxOperators = 512

// operators are those that a feed-forward scorer needs. None loops, reads a file,
// draws random numbers or makes a tensor of a size given by its data.
var operators = strings.Fields(`
	Abs Add And Cast Ceil Clip Concat Constant Div Elu Equal Erf Exp Flatten Floor Gather Gelu Gemm
	Greater GreaterOrEqual Identity LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax MatMul
	Max Min Mul Neg Not Or Pow Reciprocal ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum Relu
	Reshape Shape Sigmoid Sign Slice Softmax Softplus Softsign Split Sqrt Squeeze Sub Tanh Transpose
	Unsqueeze Where`)

// signature is what a graph takes.
type signature struct {
	inputs                   []string
	taskColumns, nodeColumns int
	nodes                    int // 0 for any number
}

// inspect refuses a graph that does more than a policy needs, before ONNX Runtime
// sees it.
func inspect(data []byte, output string) (signature, error) {
	var model onnxpb.ModelProto
	if err := (proto.UnmarshalOptions{RecursionLimit: 32}).Unmarshal(data, &model); err != nil || model.Graph == nil {
		return signature{}, errors.New("it is truncated, or not an ONNX model")
	}
	g := model.Graph
	switch {
	case len(g.Node) > maxOperators:
		return signature{}, fmt.Errorf("it has %d operators; the limit is %d", len(g.Node), maxOperators)
	case len(model.Functions)+len(model.TrainingInfo)+len(g.SparseInitializer) > 0:
		return signature{}, errors.New("it has functions, training graphs or sparse tensors, which a policy may not use")
	case !slices.ContainsFunc(g.Output, func(v *onnxpb.ValueInfoProto) bool { return v.GetName() == output }):
		return signature{}, fmt.Errorf("it has no output named %q", output)
	}
	tensors := slices.Clone(g.Initializer)
	for _, n := range g.Node {
		if domain := n.GetDomain(); domain != "" && domain != "ai.onnx" || !slices.Contains(operators, n.GetOpType()) {
			return signature{}, fmt.Errorf("it uses the operator %q, which a policy may not", strings.TrimPrefix(domain+"."+n.GetOpType(), "."))
		}
		for _, a := range n.Attribute {
			if a.G != nil || a.SparseTensor != nil || len(a.Graphs)+len(a.SparseTensors) > 0 {
				return signature{}, fmt.Errorf("its %s holds a graph or a sparse tensor, which a policy may not use", n.GetOpType())
			}
			tensors = append(append(tensors, a.T), a.Tensors...)
		}
	}
	for _, t := range tensors {
		if err := inspectTensor(t); err != nil {
			return signature{}, fmt.Errorf("tensor %q: %w", t.GetName(), err)
		}
	}
	return readSignature(g, output)
}

func inspectTensor(t *onnxpb.TensorProto) error {
	if t.GetDataLocation() != onnxpb.TensorProto_DEFAULT || len(t.GetExternalData()) > 0 {
		return errors.New("it refers to data outside the file")
	}
	size := 1.0
	for _, d := range t.GetDims() {
		size *= float64(d)
	}
	if size < 0 || size > bundle.MaxFileBytes {
		return fmt.Errorf("its shape %v is larger than a policy may have", t.GetDims())
	}
	return nil
}

func readSignature(g *onnxpb.GraphProto, output string) (sig signature, err error) {
	for _, in := range g.Input {
		name, dims := in.GetName(), in.GetType().GetTensorType().GetShape().GetDim()
		if slices.ContainsFunc(g.Initializer, func(t *onnxpb.TensorProto) bool { return t.GetName() == name }) {
			continue // weights, which older exporters list among the inputs
		}
		if len(dims) != 2 || dims[1].GetDimValue() < 1 {
			return sig, fmt.Errorf("input %q must be a matrix with a fixed number of columns", name)
		}
		columns, most := int(min(dims[1].GetDimValue(), 1<<20)), 1
		switch {
		case name == bundle.TaskInput:
			sig.taskColumns, most = columns, observation.TaskColumns
		case name == bundle.NodesInput:
			sig.nodeColumns, most, sig.nodes = columns, observation.NodeColumns, int(dims[0].GetDimValue())
		case name != bundle.NodeScores || output == bundle.NodeScores:
			return sig, fmt.Errorf("it takes an unknown input %q", name)
		}
		if columns > most {
			return sig, fmt.Errorf("input %q has %d columns and this Verge gives %d, so it is for a newer observation; upgrade Verge", name, columns, most)
		}
		sig.inputs = append(sig.inputs, name)
	}
	if len(sig.inputs) == 0 {
		return sig, errors.New("it takes no input")
	}
	return sig, nil
}
