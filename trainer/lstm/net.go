package lstm

import (
	"math"

	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/trainer/internal/nn"
)

const (
	steps  = estimator.Steps
	inputs = estimator.Inputs
	hidden = 16
	gates  = 4 * hidden // input, output, forget, cell: ONNX's order
)

// net is one LSTM layer and a linear one, with the memory for one sequence.
type net struct {
	*nn.Net
	weights             []float32
	input, recur, final *nn.MLP

	gates      []float32                     // after their activations
	cells, out [(steps + 1) * hidden]float32 // step 0 is the zero state
	squashed   [steps * hidden]float32
}

func shape(channels int) nn.Shape {
	return nn.Shape{{inputs, gates}, {hidden, gates}, {hidden, channels}}
}

func newNet(channels int, weights []float32) *net {
	n := &net{Net: shape(channels).Bind(weights), weights: weights}
	n.input, n.recur, n.final = n.MLPs[0], n.MLPs[1], n.MLPs[2]
	return n
}

func sigmoid(x float32) float32 { return 1 / (1 + float32(math.Exp(float64(-x)))) }
func tanh(x float32) float32    { return 2*sigmoid(2*x) - 1 }

// forward returns a row of channels for each step of x. It holds until the next call.
func (n *net) forward(x []float32) []float32 {
	n.gates = n.input.Forward(x)
	for t := range steps {
		g := (*[gates]float32)(n.gates[t*gates:])
		for k, v := range n.recur.Forward(n.out[t*hidden:][:hidden]) {
			if k < 3*hidden {
				g[k] = sigmoid(g[k] + v)
			} else {
				g[k] = tanh(g[k] + v)
			}
		}
		for j := range hidden {
			at := t*hidden + j
			n.cells[at+hidden] = g[2*hidden+j]*n.cells[at] + g[j]*g[3*hidden+j]
			n.squashed[at] = tanh(n.cells[at+hidden])
			n.out[at+hidden] = g[hidden+j] * n.squashed[at]
		}
	}
	return n.final.Forward(n.out[hidden:])
}

// backward sets the gradients through time, given that of the last forward's result.
func (n *net) backward(grad []float32) {
	gradOut, recurrent := n.final.Backward(grad, true), n.recur.Layers[0].W
	var gradCell, carried [hidden]float32
	for t := steps - 1; t >= 0; t-- {
		g := (*[gates]float32)(n.gates[t*gates:]) // each gate gives way to its gradient
		for j := range hidden {
			at := t*hidden + j
			in, out, forget, cell := g[j], g[hidden+j], g[2*hidden+j], g[3*hidden+j]
			dh, squashed := gradOut[at]+carried[j], n.squashed[at]
			dc := gradCell[j] + dh*out*(1-squashed*squashed)
			g[j], g[hidden+j] = dc*cell*in*(1-in), dh*squashed*out*(1-out)
			g[2*hidden+j], g[3*hidden+j] = dc*n.cells[at]*forget*(1-forget), dc*in*(1-cell*cell)
			gradCell[j] = dc * forget
		}
		for j := range hidden {
			sum := float32(0)
			for k, w := range (*[gates]float32)(recurrent[j*gates:]) {
				sum += w * g[k]
			}
			carried[j] = sum
		}
	}
	n.input.Backward(n.gates, false)
	n.recur.Forward(n.out[:steps*hidden]) // so that it holds every step's input
	n.recur.Backward(n.gates, false)
}
