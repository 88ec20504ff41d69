package nn

import "math"

const (
	beta1, beta2, epsilon = 0.9, 0.999, 1e-8
	// tiny keeps the moments of dead units from decaying into denormal numbers, which
	// many processors handle a hundred times slower.
	tiny = 1e-15
)

// Adam is the state of the Adam optimiser. Its zero value is ready to use.
type Adam struct {
	Steps          int
	Mean, Variance []float32
}

// Step moves weights against their gradient. It first scales the gradient down to
// maxNorm, if it is longer.
func (a *Adam) Step(weights, grads []float32, rate, maxNorm float64) {
	if a.Mean == nil {
		a.Mean, a.Variance = make([]float32, len(weights)), make([]float32, len(weights))
	}
	a.Steps++
	squares, done := squaresByVectors(grads)
	for _, g := range grads[done:] {
		squares += float64(g * g)
	}
	clip := float32(min(1, maxNorm/(math.Sqrt(squares)+epsilon)))
	step := float32(rate * math.Sqrt(1-math.Pow(beta2, float64(a.Steps))) / (1 - math.Pow(beta1, float64(a.Steps))))
	mean, variance := a.Mean, a.Variance
	for i := a.stepByVectors(weights, grads, clip, step); i < len(grads); i++ {
		g := grads[i]*clip + tiny
		mean[i] += (1 - beta1) * (g - mean[i])
		variance[i] += (1 - beta2) * (g*g - variance[i])
		weights[i] -= step * mean[i] / (float32(math.Sqrt(float64(variance[i]))) + epsilon)
	}
}
