package onnxhost

import (
	"errors"
	"fmt"
	"slices"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/models/onnxpb"
	"github.com/verge-runtime/verge/models/ort"
)

// signature is what a graph takes.
type signature struct {
	inputs                   []string
	taskColumns, nodeColumns int
	nodes                    int  // 0 for any number
	variableWork             bool // whether some inputs may take it longer than others of the same size
}

// inspect vets a graph, and reads what it takes.
func inspect(data []byte, output string) (sig signature, err error) {
	model, err := ort.Vet(data, output)
	if err != nil {
		return sig, err
	}
	g := model.Graph
	sig.variableWork = ort.HasVariableWork(g)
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
