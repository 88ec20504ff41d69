package nn

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestForwardHasAReLUBetweenLayersOnly(t *testing.T) {
	// The hidden units are x and -x, so the output is -|x| - 1.
	m := Shape{{1, 2, 1}}.Bind([]float32{1, -1, 0, 0, -1, -1, -1}).MLPs[0]
	got := m.Forward([]float32{3, -5})
	if !slices.Equal(got, []float32{-4, -6}) {
		t.Errorf("got %v", got)
	}
}

func TestBackwardMatchesFiniteDifferences(t *testing.T) {
	shape := Shape{{3, 5, 2}}
	weights := shape.Random(rand.New(rand.NewPCG(1, 2)), 1)
	net := shape.Bind(weights)
	x, outputGrads := []float32{0.5, -1, 2, 1, 0.3, -0.7}, []float32{1, -2, 0.5, 3}
	loss := func() (sum float64) {
		for i, y := range net.MLPs[0].Forward(x) {
			sum += float64(y * outputGrads[i])
		}
		return sum
	}
	compare := func(what string, values, grads []float32) {
		const h = 1e-3
		for i, v := range values {
			values[i] = v + h
			above := loss()
			values[i] = v - h
			slope := (above - loss()) / (2 * h)
			values[i] = v
			if math.Abs(slope-float64(grads[i])) > 0.01 {
				t.Errorf("%s %d has the gradient %g, but the slope %g", what, i, grads[i], slope)
			}
		}
	}
	loss()
	inputGrads := net.MLPs[0].Backward(outputGrads, true)
	compare("weight", weights, net.Grads)
	compare("input", x, inputGrads)
}

// There are enough weights for both the vector kernel and the plain loop after it.
func TestAdamClipsAndMovesEachWeightByTheRateAtFirst(t *testing.T) {
	weights, grads := make([]float32, 50), slices.Repeat([]float32{1, -7}, 25)
	var a Adam
	a.Step(weights, grads, 0.1, math.Sqrt(25*50)/2)
	for i, w := range weights {
		if math.Abs(float64(w)+math.Copysign(0.1, float64(grads[i]))) > 1e-4 || math.Abs(float64(a.Mean[i]-0.1*grads[i]/2)) > 1e-4 {
			t.Errorf("weight %d is %g, with the mean gradient %g", i, w, a.Mean[i])
		}
	}
}
