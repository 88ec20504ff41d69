//go:build cgo

package ort_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/models/onnxpb"
	"github.com/verge-runtime/verge/models/ort"
)

var survey = flag.String("survey", "", "measure the memory outside the arena of the operators that match this, which takes minutes for all")

// In a use of an operator, a is a large tensor, b the same with its axes reversed, and u one value of their type.
// The zeros i (int64) and j (int32) have the shape of a. The vectors c and d are as long as its second axis and
// its last. 0, 1 and 2 are lists of that one number, and NAME=N is an attribute.
var (
	usualUses   = []string{"a", "a a", "a u", "u a", "a b"}
	reductions  = []string{"a", "a 0", "a 1", "a 2", "a outer", "u i"}
	alongAnAxis = []string{"a axis=0", "a axis=1", "a axis=-1"}
	pools       = []string{"a kernel_shape=[1]", "a kernel_shape=[1,1]", "a kernel_shape=[2] dilations=[2]"}
	uses        = map[string][]string{
		"ArgMax": alongAnAxis, "ArgMin": alongAnAxis, "Softmax": alongAnAxis, "LogSoftmax": alongAnAxis, "LpNormalization": alongAnAxis,
		"AveragePool": pools, "MaxPool": pools,
		"BatchNormalization": {"a c c c c"}, "InstanceNormalization": {"a c c"}, "GroupNormalization": {"a c c num_groups=1"},
		"LayerNormalization": {"a d", "a d d", "a a axis=0", "a u"}, "RMSNormalization": {"a d", "a a axis=0", "a u"},
		"Cast": {"a to=1", "a to=10"}, "Clip": {"a", "a u u"}, "Concat": {"a a axis=0", "a a axis=-1"}, "Constant": {"value_int=1"},
		"ConstantOfShape": {"shape", "i"}, "Conv": {"a kernel"}, "CumSum": {"a 0", "a 1", "a 2 reverse=1"},
		"Einsum": {"a equation=ijk->j", "a equation=ijk->ik", "a a equation=ijk,ijk->i", "a b equation=ij,jk->ik", "a a equation=...,...->..."},
		"Expand": {"a shape", "u shape", "a wider", "u i"}, "Gather": {"a 0", "a j", "c j", "a 0 axis=1"}, "GatherElements": {"a j", "a i axis=-1"},
		"GatherND": {"a i", "c i"}, "Gemm": {"a b", "a a transA=1", "a a transB=1"}, "OneHot": {"i 1 pair", "a 1 pair"},
		"Pad": {"a pads", "a pads mode=reflect", "a pads mode=wrap", "c i", "c pads u j"}, "Range": {"start size step"}, "Reshape": {"a shape", "u i"},
		"ScatterElements": {"a j a", "a i a"}, "ScatterND": {"a i a", "c i rows"}, "Slice": {"a 0 1 1", "a 0 1 2", "c j j j j"},
		"Split": {"a num_outputs=1", "a i"}, "Squeeze": {"a", "a i"}, "Unsqueeze": {"a 0", "a i"}, "Tile": {"a ones", "u i"},
		"TopK": {"a 1", "a 2", "a 2 axis=0", "a first axis=0"}, "Where": {"truth a a", "truth a u"},
		"LSTM": {"a gates gates hidden_size=1"},
	}
)

func usesOf(operator string) []string {
	switch {
	case strings.HasPrefix(operator, "Reduce"):
		return reductions
	case uses[operator] != nil:
		return uses[operator]
	}
	return usualUses
}

func attribute(name, text string) *onnxpb.AttributeProto {
	a := &onnxpb.AttributeProto{Name: &name, Type: onnxpb.AttributeProto_STRING.Enum(), S: []byte(text)}
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		a.Type, a.S, a.I = onnxpb.AttributeProto_INT.Enum(), nil, &number
	}
	if text[0] == '[' {
		a.Type, a.S = onnxpb.AttributeProto_INTS.Enum(), nil
		for item := range strings.SplitSeq(strings.Trim(text, "[]"), ",") {
			a.Ints = append(a.Ints, attribute(name, item).GetI())
		}
	}
	return a
}

// graphOf applies an operator once, to operands that the graph makes.
func graphOf(t *testing.T, operator, use string, kind onnxpb.TensorProto_DataType, shape []int64) []byte {
	list := func(name string, values ...int64) *onnxpb.TensorProto { return ints(name, values, int64(len(values))) }
	rank, reversed := len(shape), slices.Clone(shape)
	slices.Reverse(reversed)
	weights := tensors{
		list("0", 0), list("1", 1), list("2", 2), list("outer", 0, -1), list("shape", shape...), list("first", shape[0]),
		list("wider", slices.Concat([]int64{2}, shape[:rank-1], []int64{max(shape[rank-1], 2)})...),
		list("ones", slices.Repeat([]int64{1}, rank)...), list("pads", slices.Repeat([]int64{0}, 2*rank)...),
		ints("start", []int64{0}), ints("step", []int64{1}), ints("size", shape[:1]),
		floats("pair", []float32{0, 1}, 2), floats("kernel", []float32{1}, 1, 1, 1), floats("gates", make([]float32, 4), 1, 4, 1),
	}
	filled := map[string][]int64{
		"a": shape, "b": reversed, "i": shape, "j": shape, "truth": shape, "u": {1}, "c": {shape[min(1, rank-1)]}, "d": shape[rank-1:], "rows": shape[:rank-1],
	}
	kinds := map[string]onnxpb.TensorProto_DataType{"i": onnxpb.TensorProto_INT64, "j": onnxpb.TensorProto_INT32, "truth": onnxpb.TensorProto_BOOL}
	tried := op("out = " + operator)
	if operator == "TopK" {
		tried.Output = []string{"out", "places"}
	}
	graph := nodes{tried, op("count = Size out"), op("real = Cast count", castTo(onnxpb.TensorProto_FLOAT)), op("y = Add x real")}
	for word := range strings.FieldsSeq(use) {
		if name, text, isAttribute := strings.Cut(word, "="); isAttribute {
			tried.Attribute = append(tried.Attribute, attribute(name, text))
			continue
		}
		if dims, isFilled := filled[word]; isFilled && !slices.Contains(tried.Input, word) {
			weights = append(weights, list(word+".shape", dims...))
			graph = append(graph, op(word+" = ConstantOfShape "+word+".shape", value(zeroOf(cmp.Or(kinds[word], kind)))))
		}
		tried.Input = append(tried.Input, word)
	}
	return model(t, 24, graph, weights)
}

var valueBytes = map[onnxpb.TensorProto_DataType]int{
	onnxpb.TensorProto_BOOL: 1, onnxpb.TensorProto_UINT8: 1, onnxpb.TensorProto_FLOAT16: 2,
	onnxpb.TensorProto_FLOAT: 4, onnxpb.TensorProto_INT32: 4, onnxpb.TensorProto_DOUBLE: 8, onnxpb.TensorProto_INT64: 8,
}

func zeroOf(kind onnxpb.TensorProto_DataType) *onnxpb.TensorProto {
	return &onnxpb.TensorProto{DataType: new(int32(kind)), Dims: []int64{1}, RawData: make([]byte, valueBytes[kind])}
}

// growth returns the most that the process has grown by, in MiB, while it loaded and ran a graph.
func growth(t *testing.T, graph []byte) (mebibytes int, err error) {
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		t.Skip("the peak of memory cannot be reset: ", err)
	}
	before := peakMebibytes(t)
	s, err := ort.NewSession(graph, []string{"x"}, []string{"y"})
	if err != nil {
		return 0, err
	}
	defer s.Close()
	matrix := func(name string) ort.Tensor { return ort.Tensor{Name: name, Shape: []int64{1, 1}, Data: []float32{0}} }
	err = errors.Join(s.Bind(matrix("x"), matrix("y")), s.Run())
	return peakMebibytes(t) - before, err
}

func peakMebibytes(t *testing.T) (peak int) {
	status, _ := os.ReadFile("/proc/self/status")
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(line, &peak); err != nil {
		t.Fatal(err)
	}
	return peak >> 10
}

// shapesOf gives the shapes that are hardest on one kernel or another.
func shapesOf(n int64) [][]int64 {
	return [][]int64{{n}, {n, 1}, {1, n}, {n / 2, 2}, {n, 1, 1}, {1, n, 1}, {1, 1, n}, {n / 4, 2, 2}, {2, n / 4, 2}, {n / 8, 2, 2, 2}, {n, 0}, {0, n}, {n, 0, 2}, {n, 2, 0}}
}

func TestNoOperatorTakesMuchMemoryOutsideTheArena(t *testing.T) {
	if *survey == "" {
		t.Skip("make survey-onnx runs it")
	}
	// The arena keeps what it has once used, so after this any growth is outside it.
	if _, err := growth(t, graphOf(t, "Identity", "a", onnxpb.TensorProto_UINT8, []int64{127 << 20})); err != nil {
		t.Fatal(err)
	}
	for _, operator := range append(ort.Operators, "LSTM") {
		if !regexp.MustCompile(*survey).MatchString(operator) {
			continue
		}
		// A kernel that takes 4 bytes a value passes the bound at the first size. The others are just within limits.
		const mostMebibytes = 64 + 4
		for _, values := range surveySizes(operator) {
			worst, how, ran := surveyOperator(t, operator, values)
			t.Logf("%s, %d values: %d runs, at most %d MiB (%s)", operator, values, ran, worst, how)
			if worst > mostMebibytes {
				t.Errorf("%s takes %d MiB outside the arena: %s", operator, worst, how)
			}
		}
	}
}

func surveySizes(operator string) []int64 {
	sizes := []int64{24 << 20}
	if !slices.Equal(usesOf(operator), usualUses) || operator == "MatMul" {
		for limit := int64(8 << 20); limit >= 1<<19; limit /= 2 {
			sizes = append(sizes, limit-8)
		}
	}
	return sizes
}

func surveyOperator(t *testing.T, operator string, values int64) (worst int, how string, ran int) {
	for _, use := range usesOf(operator) {
		for _, kind := range []onnxpb.TensorProto_DataType{onnxpb.TensorProto_FLOAT, onnxpb.TensorProto_DOUBLE, onnxpb.TensorProto_FLOAT16, onnxpb.TensorProto_UINT8, onnxpb.TensorProto_BOOL} {
			for _, shape := range shapesOf(values) {
				grown, err := growth(t, graphOf(t, operator, use, kind, shape))
				if err == nil {
					ran++
				}
				if grown > worst {
					worst, how = grown, fmt.Sprint(use, " of ", kind, shape)
				}
			}
		}
	}
	return worst, how, ran
}
