package lstm

import (
	"errors"
	"slices"

	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/models/ort"
	"github.com/verge-runtime/verge/trainer/internal/graph"
)

// constant is a tensor of the graph, and where its values live in a model.
type constant struct {
	name       string
	values     []float32
	dims       []int64
	transposed bool // in the graph, as ONNX's LSTM has a row for each gate
}

func (m *model) constants() []constant {
	input, recur, final := m.net.input.Layers[0], m.net.recur.Layers[0], m.net.final.Layers[0]
	return []constant{
		{"centre", m.centre, []int64{inputs}, false},
		{"W", input.W, []int64{1, gates, inputs}, true},
		{"R", recur.W, []int64{1, gates, hidden}, true},
		{"Wb", input.B, []int64{1, gates}, false},
		{"Rb", recur.B, []int64{1, gates}, false},
		{"final.weight", final.W, []int64{hidden, int64(final.Out)}, false},
		{"final.bias", final.B, []int64{int64(final.Out)}, false},
	}
}

func transpose(matrix []float32, rows int) []float32 {
	out, columns := make([]float32, len(matrix)), len(matrix)/rows
	for i, v := range matrix {
		out[i%columns*rows+i/columns] = v
	}
	return out
}

func (m *model) export() ([]byte, error) {
	g := graph.New("run_series")
	for _, c := range m.constants() {
		if c.transposed {
			c.values = transpose(c.values, len(c.values)/gates)
		}
		g.Floats(c.name, c.values, c.dims...)
	}
	for i, metric := range m.metrics {
		g.Note(bundle.MetricKey(i), metric)
	}
	x := g.Op("Sub", g.Input(bundle.RunInput, steps, graph.AnyRows, inputs), "centre")
	logs := g.Op("Add", g.Op("MatMul", g.LSTM(hidden, x, "W", "R", g.JoinColumns("Wb", "Rb")), "final.weight"), "final.bias")
	g.Op("Sub", g.Op("Exp", logs), g.Floats("one", []float32{1}, 1))
	return g.Finish(bundle.SeriesOutput, steps, graph.AnyRows, m.channels())
}

// load reads back what export wrote.
func (m *model) load(file []byte) error {
	model, err := ort.Vet(file, bundle.SeriesOutput, "LSTM")
	if err != nil {
		return err
	}
	if m.metrics, err = estimator.ModelMetrics(model); err != nil {
		return err
	}
	m.net, m.centre = newNet(m.channels(), make([]float32, shape(m.channels()).Size())), make([]float32, inputs)
	stored := graph.Constants(model)
	for _, c := range m.constants() {
		values := slices.Clone(stored[c.name])
		if len(values) != len(c.values) {
			return errors.New("it was not trained by Verge")
		} else if c.transposed {
			values = transpose(values, gates)
		}
		copy(c.values, values)
	}
	return nil
}
