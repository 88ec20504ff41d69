package ort_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/verge-runtime/verge/models/onnxpb"
	"github.com/verge-runtime/verge/models/ort"
)

type (
	nodes   = []*onnxpb.NodeProto
	tensors = []*onnxpb.TensorProto
)

func floats(name string, data []float32, dims ...int64) *onnxpb.TensorProto {
	return &onnxpb.TensorProto{Name: &name, DataType: new(int32(onnxpb.TensorProto_FLOAT)), Dims: dims, FloatData: data}
}

func ints(name string, data []int64, dims ...int64) *onnxpb.TensorProto {
	return &onnxpb.TensorProto{Name: &name, DataType: new(int32(onnxpb.TensorProto_INT64)), Dims: dims, Int64Data: data}
}

// op parses "output = Kind input...".
func op(text string, attributes ...*onnxpb.AttributeProto) *onnxpb.NodeProto {
	words := strings.Fields(text)
	return &onnxpb.NodeProto{Output: words[:1], OpType: &words[2], Input: words[3:], Attribute: attributes}
}

func castTo(kind onnxpb.TensorProto_DataType) *onnxpb.AttributeProto {
	return &onnxpb.AttributeProto{Name: new("to"), Type: onnxpb.AttributeProto_INT.Enum(), I: new(int64(kind))}
}

func value(t *onnxpb.TensorProto) *onnxpb.AttributeProto {
	return &onnxpb.AttributeProto{Name: new("value"), Type: onnxpb.AttributeProto_TENSOR.Enum(), T: t}
}

// model takes a matrix x, and gives a matrix y.
func model(t *testing.T, opset int64, operators nodes, weights tensors) []byte {
	t.Helper()
	matrix := func(name string) []*onnxpb.ValueInfoProto {
		shape := &onnxpb.TensorShapeProto{Dim: []*onnxpb.TensorShapeProto_Dimension{{}, {}}}
		tensor := &onnxpb.TypeProto_Tensor{ElemType: new(int32(onnxpb.TensorProto_FLOAT)), Shape: shape}
		return []*onnxpb.ValueInfoProto{{Name: &name, Type: &onnxpb.TypeProto{Value: &onnxpb.TypeProto_TensorType{TensorType: tensor}}}}
	}
	data, err := proto.Marshal(&onnxpb.ModelProto{
		IrVersion: new(int64(10)), OpsetImport: []*onnxpb.OperatorSetIdProto{{Version: &opset}},
		Graph: &onnxpb.GraphProto{Name: new("g"), Input: matrix("x"), Output: matrix("y"), Node: operators, Initializer: weights},
	})
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestVetNamesWhatItRefuses(t *testing.T) {
	foreign := op("y = Relu x")
	foreign.Domain = new("com.example")
	external := floats("w", nil, 1)
	external.DataLocation = onnxpb.TensorProto_EXTERNAL.Enum()
	words := &onnxpb.TensorProto{Name: new("w"), DataType: new(int32(onnxpb.TensorProto_STRING))}
	doubling := nodes{op("y = Identity g12")}
	for i := range 12 {
		doubling = append(doubling, op(fmt.Sprintf("g%d = Gather g%d g%[2]d", i+1, i)))
	}
	for _, c := range []struct {
		operators nodes
		weights   tensors
		want      string
	}{
		{nodes{op("y = Loop x")}, nil, `it uses the operator "Loop"`},
		{nodes{op("y = RandomNormalLike x")}, nil, `it uses the operator "RandomNormalLike"`},
		{nodes{foreign}, nil, `it uses the operator "com.example.Relu"`},
		{slices.Repeat(nodes{op("y = Relu x")}, 513), nil, "it has 513 operators"},
		{nodes{op("y = Relu x", &onnxpb.AttributeProto{G: &onnxpb.GraphProto{}})}, nil, "its Relu holds a graph"},
		{nodes{op("y = Add x w")}, tensors{external}, `tensor "w": it refers to data outside the file`},
		{nodes{op("y = Constant", value(external))}, nil, `tensor "w": it refers to data outside the file`},
		{nodes{op("y = Add x w")}, tensors{floats("w", nil, 1<<40, 1<<40)}, "is larger than Verge allows"},
		{nodes{op("y = Add x w")}, tensors{floats("w", nil, slices.Repeat([]int64{1}, 17)...)}, "more than 16 axes"},
		{doubling, tensors{ints("g0", []int64{0}, 1, 1)}, "more than 1024 axes"},
		{nodes{op("y = Identity w")}, tensors{words}, "it holds strings"},
		{nodes{op("y = Cast x", castTo(onnxpb.TensorProto_STRING))}, nil, "its Cast makes strings"},
		{nodes{op("y = Constant", &onnxpb.AttributeProto{Name: new("value_string")})}, nil, "its Constant makes strings"},
		{nodes{op("y = Conv x x")}, nil, "its Conv must have constant weights"},
		{nodes{op("y = Conv x w")}, tensors{floats("w", nil, 1, 1, 9, 9)}, "its Conv has a window of [9 9]"},
	} {
		if _, err := ort.Vet(model(t, 20, c.operators, c.weights), "y"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestOnlySizingOperatorsMakeWorkVary(t *testing.T) {
	for text, want := range map[string]bool{"y = MatMul x x": false, "y = Expand x x": true, "y = ConstantOfShape x": true} {
		if got := ort.HasVariableWork(&onnxpb.GraphProto{Node: nodes{op(text)}}); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}
