//go:build cgo

package ort_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/models/onnxpb"
	"github.com/verge-runtime/verge/models/ort"
)

// run loads a model, which must succeed, and gives it a matrix of two rows and two columns.
func run(t *testing.T, data []byte) ([]float32, error) {
	t.Helper()
	if _, err := ort.Vet(data, "y"); err != nil {
		t.Fatal(err)
	}
	s, err := ort.NewSession(data, []string{"x"}, []string{"y"})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	x := ort.Tensor{Name: "x", Shape: []int64{2, 2}, Data: []float32{1, -2, 3, -4}}
	y := ort.Tensor{Name: "y", Shape: []int64{2, 2}, Data: make([]float32, 4)}
	if err := s.Bind(x, y); err != nil {
		t.Fatal(err)
	}
	return y.Data, s.Run()
}

func TestTheOperatorsOfPyTorchsExportsRun(t *testing.T) {
	row := floats("row", []float32{10, 20}, 1, 2)
	noEpsilon := &onnxpb.AttributeProto{Name: new("epsilon"), Type: onnxpb.AttributeProto_FLOAT.Enum(), F: new(float32(0))}
	for _, c := range []struct {
		name      string
		opset     int64
		operators nodes
		weights   tensors
		want      []float32
	}{
		{"Expand", 20, nodes{op("s = Shape x"), op("y = Expand row s")}, tensors{row}, []float32{10, 20, 10, 20}},
		{"Expand, in an old opset and out of order", 9, nodes{op("y = Expand row s"), op("s = Shape x")}, tensors{row}, []float32{10, 20, 10, 20}},
		{
			"ConstantOfShape", 20, nodes{op("s = Shape x"), op("y = ConstantOfShape s", value(floats("", []float32{7}, 1)))},
			nil, []float32{7, 7, 7, 7},
		},
		{"GatherND", 20, nodes{op("y = GatherND x at")}, tensors{ints("at", []int64{1, 0}, 2, 1)}, []float32{3, -4, 1, -2}},
		{"PRelu", 20, nodes{op("y = PRelu x row")}, tensors{row}, []float32{1, -40, 3, -80}},
		{
			"BatchNormalization", 20, nodes{op("y = BatchNormalization x one one one four", noEpsilon)},
			tensors{floats("one", []float32{1, 1}, 2), floats("four", []float32{4, 4}, 2)}, []float32{1, -0.5, 2, -1.5},
		},
	} {
		if got, err := run(t, model(t, c.opset, c.operators, c.weights)); !slices.Equal(got, c.want) || err != nil {
			t.Errorf("%s: got %v, %v; want %v", c.name, got, err, c.want)
		}
	}
}

// Had the tensor been folded at load, outside the arena, the run would succeed.
func TestATensorMadeOfConstantsIsUnderTheCap(t *testing.T) {
	weights := tensors{ints("size", []int64{8000, 8000}, 2), floats("one", []float32{1}, 1, 1)}
	for _, text := range []string{"huge = ConstantOfShape size", "huge = Expand one size", "huge = Tile one size"} {
		_, err := run(t, model(t, 20, nodes{op(text), op("top = ReduceMax huge"), op("y = Add x top")}, weights))
		if err == nil || !strings.Contains(err.Error(), "Available memory") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestAComputedShapeHasAtMostSixteenAxes(t *testing.T) {
	weights := tensors{ints("axes", []int64{100_000}, 1), floats("one", []float32{1}, 1)}
	for _, text := range []string{"deep = ConstantOfShape ones", "deep = Expand one ones", "deep = Reshape one ones"} {
		got, err := run(t, model(t, 20, nodes{
			op("ones = ConstantOfShape axes", value(ints("", []int64{1}, 1))), op(text),
			op("shape = Shape deep"), op("rank = Size shape"), op("real = Cast rank", castTo(onnxpb.TensorProto_FLOAT)), op("y = Mul x real"),
		}, weights))
		if got[0] != 16 || err != nil {
			t.Errorf("%s: it has %g axes (%v)", text, got[0], err)
		}
	}
}
