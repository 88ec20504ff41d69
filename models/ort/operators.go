package ort

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/verge-runtime/verge/models/onnxpb"
)

// The operators that a feed-forward scorer needs, as PyTorch exports it. None loops, reads a
// file or draws random numbers.
var (
	// plainOperators make tensors whose sizes are bounded by those of their inputs, or by their attributes.
	plainOperators = strings.Fields(`
		Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Cast CastLike
		Ceil Celu Clip Concat Constant Conv Cos Cosh CumSum Div Einsum Elu Equal Erf Exp EyeLike Flatten Floor
		Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual
		GroupNormalization HardSigmoid HardSwish Identity InstanceNormalization IsInf IsNaN LayerNormalization
		LeakyRelu Less LessOrEqual Log LogSoftmax LpNormalization MatMul Max MaxPool Mean Min Mish Mod Mul Neg
		Not Or Pow PRelu Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean
		ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape RMSNormalization Round ScatterElements
		ScatterND Selu Shape Sigmoid Sign Sin Sinh Size Slice Softmax Softplus Softsign Split Sqrt Squeeze Sub
		Sum Swish Tan Tanh ThresholdedRelu TopK Transpose Trilu Unsqueeze Where Xor`)

	// sizingOperators make a tensor whose size is given by the values in another.
	sizingOperators = strings.Fields(`ConstantOfShape Expand OneHot Pad Range Tile`)
)

// HasVariableWork reports whether a graph may do more work on some inputs than on others of the same size.
func HasVariableWork(g *onnxpb.GraphProto) bool {
	return slices.ContainsFunc(g.Node, func(n *onnxpb.NodeProto) bool { return slices.Contains(sizingOperators, n.GetOpType()) })
}

// maxWindow bounds the work of a convolution or a pool for each value that it makes. A timer
// stops a run only between operators, and one with a huge window would take hours.
const maxWindow = 64

func checkWindow(n *onnxpb.NodeProto, known map[string]*onnxpb.TensorProto) error {
	window := attributeInts(n, "kernel_shape")
	if n.GetOpType() == "Conv" {
		weights := known[operand(n, 1)].GetDims()
		if len(weights) < 3 {
			return errors.New("its Conv must have constant weights")
		}
		window = weights[2:] // after the channels out and in
	}
	if valueCount(window) > maxWindow {
		return fmt.Errorf("its %s has a window of %v; the limit is %d values", n.GetOpType(), window, maxWindow)
	}
	return nil
}

func attributeInts(n *onnxpb.NodeProto, name string) (values []int64) {
	for _, a := range n.Attribute {
		if a.GetName() == name {
			values = append(values, a.Ints...)
		}
	}
	return values
}
