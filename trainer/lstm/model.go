package lstm

import (
	"hash/crc32"
	"math"
	"math/rand/v2"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/trainer/internal/nn"
)

// keptExamples is how many of a type's latest rows it is trained on.
const keptExamples = 1000

// example is one run. Its series are logarithms, by channel; one that it lacks is nil.
type example struct {
	run    workflow.Run
	series [][]float32
}

// model is the LSTM of one type. It predicts log(1 + value), so that counts of
// threads and of bytes need no scaling.
type model struct {
	metrics  []string
	centre   []float32 // taken from the inputs
	net      *net      // nil until it is first trained
	adam     nn.Adam
	rng      *rand.Rand
	examples []example

	x [steps * inputs]float32
}

func newModel(taskType string, seed uint64) *model {
	return &model{rng: rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(taskType)))))}
}

func (m *model) channels() int { return 1 + len(m.metrics) }

// add takes in a row. The first one with series settles the metrics, and restarts a
// network that had none.
func (m *model) add(row *workflow.HistoryRow) {
	if len(m.metrics) == 0 {
		if m.metrics = estimator.MetricsOf(row.Usage); len(m.metrics) > 0 {
			m.net, m.adam = nil, nn.Adam{}
		}
	}
	logs := func(s [steps]float32) []float32 {
		for i, v := range s {
			s[i] = float32(math.Log1p(float64(v)))
		}
		return s[:]
	}
	var timesMS [steps]float32
	for i := range timesMS {
		timesMS[i] = float32(1000 * row.RuntimeS * float64(i+1) / steps)
	}
	e := example{row.Run, make([][]float32, m.channels())}
	e.series[0] = logs(timesMS)
	for k, metric := range m.metrics {
		if s, ok := estimator.Resample(row, metric); ok {
			e.series[1+k] = logs(s)
		}
	}
	m.examples = append(m.examples[max(len(m.examples)+1-keptExamples, 0):], e)
}

// start makes a network that gives each channel's mean, with the inputs centred.
func (m *model) start() {
	m.net, m.centre = newNet(m.channels(), shape(m.channels()).Random(m.rng, 0.3)), make([]float32, inputs)
	for j := range hidden {
		m.net.input.Layers[0].B[2*hidden+j] = 1 // remember, at first
	}
	means, counts := m.net.final.Layers[0].B, make([]float32, m.channels())
	for _, e := range m.examples {
		estimator.FillInputs(m.x[:], &e.run, []workflow.Host{e.run.Host})
		for i, v := range m.x {
			m.centre[i%inputs] += v / float32(steps*len(m.examples))
		}
		for c, series := range e.series {
			for _, v := range series {
				counts[c]++
				means[c] += (v - means[c]) / counts[c]
			}
		}
	}
}

func (m *model) forward(r *workflow.Run, h workflow.Host) []float32 {
	estimator.FillInputs(m.x[:], r, []workflow.Host{h})
	for i := range m.x {
		m.x[i] -= m.centre[i%inputs]
	}
	return m.net.forward(m.x[:])
}

// gradient sets the gradients of one example's loss, and returns that. It is Huber's,
// and the time counts for as much as all the metrics.
func (m *model) gradient(e *example) (loss float64) {
	const knee = 0.1
	if m.net == nil {
		m.start()
	}
	y, channels := m.forward(&e.run, e.run.Host), m.channels()
	for i, predicted := range y {
		c, weight := i%channels, float32(1)/steps
		if y[i] = 0; c >= len(e.series) || e.series[c] == nil {
			continue
		} else if c > 0 {
			weight /= float32(len(m.metrics))
		}
		miss := predicted - e.series[c][i/channels]
		slope := max(-1, min(miss/knee, 1))
		y[i], loss = weight*slope, loss+float64(weight*slope*(miss-slope*knee/2))
	}
	m.net.backward(y)
	return loss
}

// step learns from one example, as the paper's batch size of 1 has it.
func (m *model) step(e *example, rate float64) {
	m.gradient(e)
	m.adam.Step(m.net.weights, m.net.Grads, rate, 1)
}

// fit makes some passes over the examples, within a bound on the work.
func (m *model) fit(epochs int) {
	const rate, stepsAnEpoch = 0.01, 200
	count, peak := epochs*min(len(m.examples), stepsAnEpoch), rate
	if m.net != nil {
		peak /= 5 // so as not to wipe out what it has learned from rows that are gone
	}
	var order []int
	for i := range count {
		if len(order) == 0 {
			order = m.rng.Perm(len(m.examples))
		}
		m.step(&m.examples[order[0]], peak*(1-float64(i)/float64(count)))
		order = order[1:]
	}
}
