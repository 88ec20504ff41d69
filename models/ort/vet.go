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

// operators are those that a feed-forward scorer needs. None loops, reads a file,
// draws random numbers or makes a tensor of a size given by its data.
var operators = strings.Fields(`
	Abs Add And Cast Ceil Clip Concat Constant Div Elu Equal Erf Exp Flatten Floor Gather Gelu Gemm
	Greater GreaterOrEqual Identity LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax MatMul
	Max Min Mul Neg Not Or Pow Reciprocal ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum Relu
	Reshape Shape Sigmoid Sign Slice Softmax Softplus Softsign Split Sqrt Squeeze Sub Tanh Transpose
	Unsqueeze Where`)

// Vet refuses a graph that does more than score its inputs, before ONNX Runtime sees it.
// It must have the given output, and may also use the given operators.
func Vet(data []byte, output string, also ...string) (*onnxpb.ModelProto, error) {
	var model onnxpb.ModelProto
	if err := (proto.UnmarshalOptions{RecursionLimit: 32}).Unmarshal(data, &model); err != nil || model.Graph == nil {
		return nil, errors.New("it is truncated, or not an ONNX model")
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
	tensors, allowed := slices.Clone(g.Initializer), slices.Concat(operators, also)
	for _, n := range g.Node {
		if domain := n.GetDomain(); domain != "" && domain != "ai.onnx" || !slices.Contains(allowed, n.GetOpType()) {
			return nil, fmt.Errorf("it uses the operator %q, which Verge does not run", strings.TrimPrefix(domain+"."+n.GetOpType(), "."))
		}
		for _, a := range n.Attribute {
			if a.G != nil || a.SparseTensor != nil || len(a.Graphs)+len(a.SparseTensors) > 0 {
				return nil, fmt.Errorf("its %s holds a graph or a sparse tensor, which Verge does not run", n.GetOpType())
			}
			tensors = append(append(tensors, a.T), a.Tensors...)
		}
	}
	for _, t := range tensors {
		if err := inspectTensor(t); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", t.GetName(), err)
		}
	}
	return &model, nil
}

func inspectTensor(t *onnxpb.TensorProto) error {
	if t.GetDataLocation() != onnxpb.TensorProto_DEFAULT || len(t.GetExternalData()) > 0 {
		return errors.New("it refers to data outside the file")
	}
	size := 1.0
	for _, d := range t.GetDims() {
		size *= float64(d)
	}
	if size < 0 || size > maxTensorValues {
		return fmt.Errorf("its shape %v is larger than Verge allows", t.GetDims())
	}
	return nil
}
