package graph

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/verge-runtime/verge/trainer/internal/nn"
)

func TestWeightsAreReadBackOnlyIntoTheSameShape(t *testing.T) {
	shape := nn.Shape{{3, 4, 2}}
	written := make([]float32, shape.Size())
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range written {
		written[i] = rng.Float32()
	}
	g := New("test")
	g.MLP("net", shape.Bind(written).MLPs[0], g.Input("x", AnyRows, 3))
	model, err := g.Finish("y", AnyRows, 2)
	if err != nil {
		t.Fatal(err)
	}
	read := make([]float32, shape.Size())
	if err := ReadMLP(model, "net", shape.Bind(read).MLPs[0]); err != nil || !slices.Equal(read, written) {
		t.Errorf("read %v, %v; wrote %v", read, err, written)
	}
	wider := nn.Shape{{3, 5, 2}}
	if ReadMLP(model, "net", wider.Bind(make([]float32, wider.Size())).MLPs[0]) == nil {
		t.Error("they were read into a wider network")
	}
}
