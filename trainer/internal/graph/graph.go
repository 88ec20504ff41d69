// Package graph writes ONNX models, and reads back their weights.
package graph

import (
	"fmt"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/verge-runtime/verge/models/onnxpb"
	"github.com/verge-runtime/verge/trainer/internal/nn"
)

const (
	irVersion = 8
	opset     = 17
)

// AnyRows is a dimension that is set when the model runs.
const AnyRows = 0

// Graph is a model under construction. Tensors are referred to by name.
type Graph struct {
	proto *onnxpb.GraphProto
	model *onnxpb.ModelProto
}

// New starts a graph.
func New(name string) Graph {
	g := &onnxpb.GraphProto{Name: &name}
	return Graph{g, &onnxpb.ModelProto{
		IrVersion: new(int64(irVersion)), ProducerName: new("verge"), Graph: g,
		OpsetImport: []*onnxpb.OperatorSetIdProto{{Domain: new(""), Version: new(int64(opset))}},
	}}
}

// Note adds an entry to the model's metadata.
func (g Graph) Note(key, value string) {
	g.model.MetadataProps = append(g.model.MetadataProps, &onnxpb.StringStringEntryProto{Key: &key, Value: &value})
}

func describe(name string, dims []int) *onnxpb.ValueInfoProto {
	shape := &onnxpb.TensorShapeProto{}
	for _, size := range dims {
		dim := &onnxpb.TensorShapeProto_Dimension{Value: &onnxpb.TensorShapeProto_Dimension_DimValue{DimValue: int64(size)}}
		if size == AnyRows {
			dim.Value = &onnxpb.TensorShapeProto_Dimension_DimParam{DimParam: "node_count"}
		}
		shape.Dim = append(shape.Dim, dim)
	}
	tensor := &onnxpb.TypeProto_Tensor{ElemType: new(int32(onnxpb.TensorProto_FLOAT)), Shape: shape}
	return &onnxpb.ValueInfoProto{Name: &name, Type: &onnxpb.TypeProto{Value: &onnxpb.TypeProto_TensorType{TensorType: tensor}}}
}

// Input declares a float32 tensor that the model takes.
func (g Graph) Input(name string, dims ...int) string {
	g.proto.Input = append(g.proto.Input, describe(name, dims))
	return name
}

// Floats adds a constant tensor.
func (g Graph) Floats(name string, data []float32, dims ...int64) string {
	g.proto.Initializer = append(g.proto.Initializer,
		&onnxpb.TensorProto{Name: &name, DataType: new(int32(onnxpb.TensorProto_FLOAT)), Dims: dims, FloatData: data})
	return name
}

// Op adds an operator and returns its output.
func (g Graph) Op(op string, inputs ...string) string {
	output := op + strconv.Itoa(len(g.proto.Node))
	g.proto.Node = append(g.proto.Node, &onnxpb.NodeProto{OpType: &op, Input: inputs, Output: []string{output}})
	return output
}

func (g Graph) last() *onnxpb.NodeProto { return g.proto.Node[len(g.proto.Node)-1] }

// ColumnMax adds the maximum of each column, as one row.
func (g Graph) ColumnMax(x string) string {
	out := g.Op("ReduceMax", x)
	g.last().Attribute = []*onnxpb.AttributeProto{{Name: new("axes"), Type: onnxpb.AttributeProto_INTS.Enum(), Ints: []int64{0}}}
	return out
}

// Reshape adds x as a matrix of another shape.
func (g Graph) Reshape(x string, rows, columns int) string {
	return g.Op("Reshape", x, g.ints(x+".shape", int64(rows), int64(columns)))
}

func (g Graph) ints(name string, values ...int64) string {
	g.proto.Initializer = append(g.proto.Initializer, &onnxpb.TensorProto{
		Name: &name, DataType: new(int32(onnxpb.TensorProto_INT64)), Dims: []int64{int64(len(values))}, Int64Data: values,
	})
	return name
}

// LSTM adds one forward layer over x, and returns its state at each step.
func (g Graph) LSTM(hidden int64, x, weights, recurrence, biases string) string {
	out := g.Op("LSTM", x, weights, recurrence, biases)
	g.last().Attribute = []*onnxpb.AttributeProto{{Name: new("hidden_size"), Type: onnxpb.AttributeProto_INT.Enum(), I: &hidden}}
	return g.Op("Squeeze", out, g.ints(out+".direction", 1))
}

// JoinColumns adds matrices side by side.
func (g Graph) JoinColumns(parts ...string) string {
	out := g.Op("Concat", parts...)
	g.last().Attribute = []*onnxpb.AttributeProto{{Name: new("axis"), Type: onnxpb.AttributeProto_INT.Enum(), I: new(int64(1))}}
	return out
}

func layerNames(name string, i int) (weight, bias string) {
	return fmt.Sprintf("%s.%d.weight", name, i), fmt.Sprintf("%s.%d.bias", name, i)
}

// MLP adds a perceptron over the rows of x.
func (g Graph) MLP(name string, m *nn.MLP, x string) string {
	for i, l := range m.Layers {
		if i > 0 {
			x = g.Op("Relu", x)
		}
		weight, bias := layerNames(name, i)
		x = g.Op("Gemm", x, g.Floats(weight, l.W, int64(l.In), int64(l.Out)), g.Floats(bias, l.B, int64(l.Out)))
	}
	return x
}

// Finish names the last operator's result as the output, and returns the model's file.
func (g Graph) Finish(output string, dims ...int) ([]byte, error) {
	g.last().Output[0] = output
	g.proto.Output = []*onnxpb.ValueInfoProto{describe(output, dims)}
	return proto.MarshalOptions{Deterministic: true}.Marshal(g.model)
}

// Constants returns what Floats added to a model, by name.
func Constants(model *onnxpb.ModelProto) map[string][]float32 {
	stored := map[string][]float32{}
	for _, t := range model.GetGraph().GetInitializer() {
		stored[t.GetName()] = t.FloatData
	}
	return stored
}

// ReadMLP copies into m the weights that MLP wrote under a name.
func ReadMLP(model []byte, name string, m *nn.MLP) error {
	var file onnxpb.ModelProto
	if err := proto.Unmarshal(model, &file); err != nil {
		return err
	}
	stored := Constants(&file)
	for i, l := range m.Layers {
		weight, bias := layerNames(name, i)
		if len(stored[weight]) != len(l.W) || len(stored[bias]) != len(l.B) {
			return fmt.Errorf("it has no %d×%d layer %s.%d", l.In, l.Out, name, i)
		}
		copy(l.W, stored[weight])
		copy(l.B, stored[bias])
	}
	return nil
}
