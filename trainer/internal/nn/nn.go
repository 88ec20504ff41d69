// Package nn holds dense networks and their optimiser. All weights of a network
// lie in one vector, so that copying, perturbing and updating them are plain loops.
package nn

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/verge-runtime/verge/trainer/internal/matmul"
)

// Shape lists a network's perceptrons, each by the widths from input to output.
type Shape [][]int

// Size is the number of weights.
func (s Shape) Size() (size int) {
	for _, widths := range s {
		for i := 1; i < len(widths); i++ {
			size += (widths[i-1] + 1) * widths[i]
		}
	}
	return size
}

// Random returns starting weights: He's scale, times lastGain in each last layer.
func (s Shape) Random(rng *rand.Rand, lastGain float64) []float32 {
	weights := make([]float32, s.Size())
	for _, m := range s.Bind(weights).MLPs {
		for i, l := range m.Layers {
			scale := math.Sqrt(2 / float64(l.In))
			if i == len(m.Layers)-1 {
				scale *= lastGain
			}
			for j := range l.W {
				l.W[j] = float32(scale * rng.NormFloat64())
			}
		}
	}
	return weights
}

// Net is a view of a vector of weights, with gradients and working memory of its
// own. Several may share the weights, one for each goroutine.
type Net struct {
	MLPs  []*MLP
	Grads []float32
}

// Bind returns a network over the weights.
func (s Shape) Bind(weights []float32) *Net {
	n := &Net{Grads: make([]float32, len(weights))}
	at := 0
	take := func(size int) (w, g []float32) {
		at += size
		return weights[at-size : at], n.Grads[at-size : at]
	}
	for _, widths := range s {
		m := &MLP{}
		for i := 1; i < len(widths); i++ {
			l := &Layer{In: widths[i-1], Out: widths[i]}
			l.W, l.gradW = take(l.In * l.Out)
			l.B, l.gradB = take(l.Out)
			m.Layers = append(m.Layers, l)
		}
		n.MLPs = append(n.MLPs, m)
	}
	return n
}

// Layer computes x × W + B.
type Layer struct {
	In, Out int
	W, B    []float32

	gradW, gradB  []float32
	input, output []float32
	gradInput     []float32
}

// MLP is a stack of layers with a ReLU between each two.
type MLP struct {
	Layers []*Layer

	scratch          matmul.Scratch
	ones, transposed []float32
}

// Resize returns a vector of length n, reusing v's memory. Its values are arbitrary.
func Resize(v []float32, n int) []float32 { return slices.Grow(v[:0], n)[:n] }

// Forward returns a row of outputs for each row of x. It holds until the next call.
func (m *MLP) Forward(x []float32) []float32 {
	rows := len(x) / m.Layers[0].In
	for i, l := range m.Layers {
		l.input, l.output = x, Resize(l.output, rows*l.Out)
		m.scratch.Run(&matmul.Product{M: rows, N: l.Out, K: l.In, A: x, B: l.W, C: l.output, Bias: l.B, ReLU: i < len(m.Layers)-1})
		x = l.output
	}
	return x
}

// Backward sets the gradients, given that of the last Forward's output. With
// throughInput it also returns the gradient of that Forward's input.
func (m *MLP) Backward(grad []float32, throughInput bool) []float32 {
	rows := len(grad) / m.Layers[len(m.Layers)-1].Out
	for len(m.ones) < rows {
		m.ones = append(m.ones, 1)
	}
	for i, l := range slices.Backward(m.Layers) {
		if rows == 0 {
			clear(l.gradW)
			clear(l.gradB)
			continue
		}
		m.scratch.Run(&matmul.Product{M: l.In, N: l.Out, K: rows, A: l.input, TransposeA: true, B: grad, C: l.gradW})
		m.scratch.Run(&matmul.Product{M: 1, N: l.Out, K: rows, A: m.ones, B: grad, C: l.gradB})
		if i == 0 && !throughInput {
			return nil
		}
		m.transposed, l.gradInput = Resize(m.transposed, len(l.W)), Resize(l.gradInput, rows*l.In)
		for r := range l.In {
			for c, w := range l.W[r*l.Out:][:l.Out] {
				m.transposed[c*l.In+r] = w
			}
		}
		p := matmul.Product{M: rows, N: l.In, K: l.Out, A: grad, B: m.transposed, C: l.gradInput}
		if i > 0 {
			p.Gate = l.input
		}
		m.scratch.Run(&p)
		grad = l.gradInput
	}
	return grad
}
