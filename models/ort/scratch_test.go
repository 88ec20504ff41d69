//go:build cgo

package ort_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/models/onnxpb"
	"github.com/verge-runtime/verge/models/ort"
)

func TestAnOperatorThatWouldTakeMuchScratchFailsTheRun(t *testing.T) {
	const many = 9 << 20
	for _, c := range []struct {
		operator, use string
		shape         []int64
	}{
		{"TopK", "a 2", []int64{many}}, {"MatMul", "a a", []int64{1 << 20, 1, 1}},
		{"MatMul", "a u", []int64{1 << 20, 1}}, {"ArgMax", "a axis=1", []int64{many, 1, 1}}, {"ReduceSum", "a 1", []int64{1 << 40, 2, 0}}, {"GatherND", "c i", []int64{many, 2, 0}},
		{"Slice", "c j j j j", []int64{2 << 20}}, {"Einsum", "a equation=ijk->ik", []int64{2, many / 4, 2}},
	} {
		_, err := run(t, graphOf(t, c.operator, c.use, onnxpb.TensorProto_FLOAT, c.shape))
		if err == nil || !strings.Contains(err.Error(), "this "+c.operator+" would pass the limit of 64 MiB") {
			t.Errorf("%v: got %v", c, err)
		}
	}
}

// Neither operand is large, but each of one's matrices meets each of the other's.
func TestAProductIsLimitedAfterItsOperandsAreBroadcast(t *testing.T) {
	weights := tensors{ints("tall", []int64{1024, 1, 1, 1}, 4), ints("wide", []int64{1024, 1, 1}, 3)}
	_, err := run(t, model(t, 20, nodes{
		op("a = ConstantOfShape tall"), op("b = ConstantOfShape wide"), op("p = MatMul a b"),
		op("n = Size p"), op("real = Cast n", castTo(onnxpb.TensorProto_FLOAT)), op("y = Add x real"),
	}, weights))
	if err == nil || !strings.Contains(err.Error(), "this MatMul would pass the limit") {
		t.Errorf("got %v", err)
	}
}

func TestLimitedOperatorsComputeWhatTheyDid(t *testing.T) {
	top := op("y = TopK x two")
	top.Output = append(top.Output, "places")
	weights := tensors{ints("two", []int64{2}, 1), ints("deep", []int64{1, 2, 2}, 3), ints("flat", []int64{2, 2}, 2)}
	for _, c := range []struct {
		opset     int64
		operators nodes
		want      []float32
	}{
		{20, nodes{top}, []float32{1, -2, 3, -4}},
		{8, nodes{op("d = Reshape x deep"), op("p = MatMul d d"), op("y = Reshape p flat")}, []float32{-5, 6, -9, 10}},
		{20, nodes{op("d = Reshape x deep"), op("s = ReduceSum d", attribute("keepdims", "0")), op("e = Expand s flat"), op("y = Add x e")}, []float32{-1, -4, 1, -6}},
	} {
		if got, err := run(t, model(t, c.opset, c.operators, weights)); !slices.Equal(got, c.want) || err != nil {
			t.Errorf("got %v, %v; want %v", got, err, c.want)
		}
	}
}

func TestAnOrdinaryLayerIsLeftAsItIs(t *testing.T) {
	data := model(t, 20, nodes{op("p = MatMul x w"), op("m = ReduceMean p axis"), op("y = Sub p m")}, tensors{floats("w", make([]float32, 4), 2, 2), ints("axis", []int64{0}, 1)})
	if confined, err := ort.Confine(data); !bytes.Equal(confined, data) || err != nil {
		t.Errorf("it was changed (%v)", err)
	}
}
