package estimator_test

import (
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/verge-runtime/verge/core/workflow"
)

// A family makes up histories of one kind.
type family struct {
	name        string
	types, runs int // runs of each type
	nodes       int
	speeds      float64 // the deviation of the logarithm of a node's speed, which is not stated
	// law draws a type, and returns what draws each of its runs.
	law func(d dice) law
	// most bounds Auto's error, as a multiple of the best simple method's. It is above 1
	// where one of those is the true law, which Auto has yet to find out.
	most float64
}

// A law returns the input sizes and the run time of a type's run, given how far through the history that is, from 0 to 1.
type law func(progress float64) (sizes []float64, runtimeS float64)

type dice struct{ *rand.Rand }

// between is uniform in the logarithm.
func (d dice) between(least, most float64) float64 { return least * math.Pow(most/least, d.Float64()) }

func (d dice) bytes(least, most float64) float64 { return math.Round(d.between(least, most)) }

// noise is a log-normal factor.
func (d dice) noise(deviation float64) float64 { return math.Exp(deviation * d.NormFloat64()) }

func (f family) history(seed uint64) (rows []*workflow.HistoryRow) {
	d := dice{rand.New(rand.NewPCG(seed, 7))}
	slowness := make([]float64, f.nodes)
	for i := range slowness {
		slowness[i] = d.noise(f.speeds)
	}
	laws := make([]law, f.types)
	scales := make([]float64, f.types)
	for i := range laws {
		laws[i] = f.law(d)
		scales[i] = d.between(0.5, 2)
	}
	for i := range f.types * f.runs {
		taskType := d.IntN(f.types)
		node := d.IntN(f.nodes)
		sizes, runtimeS := laws[taskType](float64(i) / float64(f.types*f.runs))
		r := row(strconv.Itoa(taskType), strconv.Itoa(node), 0, runtimeS*scales[taskType]*slowness[node])
		for _, bytes := range sizes {
			r.InputBytes += bytes
		}
		if len(sizes) > 1 {
			r.InputSizes = sizes
		}
		rows = append(rows, r)
	}
	return rows
}

// ofSize is the law of a type with one input, of a size within the given range.
func ofSize(d dice, least, most float64, runtimeS func(bytes float64) float64) law {
	return func(float64) ([]float64, float64) {
		bytes := d.bytes(least, most)
		return []float64{bytes}, runtimeS(bytes)
	}
}

func constant(d dice) law {
	return func(float64) ([]float64, float64) { return nil, 60 * d.noise(0.1) }
}

func sizeIrrelevant(d dice) law {
	return ofSize(d, 1e5, 1e9, func(float64) float64 { return 60 * d.noise(0.3) })
}

func linear(d dice) law {
	fixedS := d.between(1, 50)
	return ofSize(d, 1e6, 1e8, func(bytes float64) float64 { return (fixedS + bytes/1e6) * d.noise(0.1) })
}

func linearBeyondAnOffset(d dice) law {
	const offset = 6e9
	return func(float64) ([]float64, float64) {
		bytes := d.bytes(100, 5000)
		return []float64{offset + bytes}, (2 + bytes/20) * d.noise(0.05)
	}
}

func powerLaw(d dice) law {
	exponent := d.between(0.4, 2)
	return ofSize(d, 1e6, 3e7, func(bytes float64) float64 { return 50 * math.Pow(bytes/1e7, exponent) * d.noise(0.1) })
}

func falling(d dice) law {
	return ofSize(d, 1e6, 1e7, func(bytes float64) float64 { return 1e8 / bytes * d.noise(0.1) })
}

func outOfMemory(d dice) law {
	limit := d.between(2e7, 6e7)
	return ofSize(d, 1e7, 1e8, func(bytes float64) float64 {
		if bytes > limit {
			bytes *= 5
		}
		return bytes / 1e6 * d.noise(0.1)
	})
}

func twoModes(d dice) law {
	return ofSize(d, 1e6, 2e6, func(float64) float64 {
		if d.Float64() < 0.3 {
			return 5 * d.noise(0.1)
		}
		return 100 * d.noise(0.1)
	})
}

func heavyTail(d dice) law {
	return ofSize(d, 1e6, 1e8, func(bytes float64) float64 {
		runtimeS := (5 + bytes/1e6) * d.noise(0.1)
		if d.Float64() < 0.08 {
			return runtimeS * d.between(2, 30)
		}
		return runtimeS
	})
}

func wideSpread(d dice) law {
	return func(float64) ([]float64, float64) { return nil, 60 * d.noise(1) }
}

func drift(d dice) law {
	return func(progress float64) ([]float64, float64) {
		bytes := d.bytes(1e7, 3e7)
		return []float64{bytes}, bytes / 1e6 * (1 + 2*progress) * d.noise(0.05)
	}
}

func suddenChange(d dice) law {
	at := 0.3 + 0.4*d.Float64()
	return func(progress float64) ([]float64, float64) {
		bytes := d.bytes(1e7, 3e7)
		runtimeS := bytes / 1e6 * d.noise(0.1)
		if progress > at {
			runtimeS /= 3
		}
		return []float64{bytes}, runtimeS
	}
}

// repeats has a few inputs come again and again, each with a run time that its size does not explain.
func repeats(offset, least, most, deviation float64) func(dice) law {
	return func(d dice) law {
		var sizes, times [10]float64
		for i := range sizes {
			sizes[i] = offset + d.bytes(least, most)
			times[i] = d.between(5, 300)
		}
		return func(float64) ([]float64, float64) {
			i := d.IntN(len(sizes))
			return []float64{sizes[i]}, times[i] * d.noise(deviation)
		}
	}
}

// clusters has sizes in tight groups that lie far apart, as when a workflow is run on a few data sets.
func clusters(d dice) law {
	var sizes, times [4]float64
	exponent := d.Float64()
	for i := range sizes {
		sizes[i] = d.between(1e4, 1e9)
		times[i] = 60 * math.Pow(sizes[i]/1e8, exponent/2) * d.noise(0.5)
	}
	return func(float64) ([]float64, float64) {
		i := d.IntN(len(sizes))
		return []float64{math.Round(sizes[i] * d.noise(0.05))}, times[i] * d.noise(0.2)
	}
}

// clipAndModel has a clip of about 500 kB decide the run time, beside a model of about 100 MB that is replaced now and then.
func clipAndModel(d dice) law {
	model := d.bytes(8e7, 1.2e8)
	return func(float64) ([]float64, float64) {
		if d.Float64() < 0.1 {
			model = d.bytes(8e7, 1.2e8)
		}
		clip := d.bytes(1e5, 2e6)
		return []float64{clip, model}, (2 + clip/2e4) * d.noise(0.05)
	}
}

// ofTwo is the law of a type with two inputs of like sizes.
func ofTwo(runtimeS func(firstMB, secondMB float64) float64) func(dice) law {
	return func(d dice) law {
		return func(float64) ([]float64, float64) {
			sizes := []float64{d.bytes(1e6, 5e7), d.bytes(1e6, 5e7)}
			return sizes, runtimeS(sizes[0]/1e6, sizes[1]/1e6) * d.noise(0.1)
		}
	}
}

// anyLaw gives each type one of the laws that need only the sum of the sizes.
func anyLaw(d dice) law {
	laws := []func(dice) law{constant, sizeIrrelevant, linear, linearBeyondAnOffset, powerLaw, heavyTail, clusters, repeats(0, 1e6, 1e8, 0.1)}
	return laws[d.IntN(len(laws))](d)
}

var families = []family{
	{"constant", 6, 60, 1, 0, constant, 1.05},
	{"constant, on many like nodes", 6, 60, 30, 0, constant, 1.1},
	{"size irrelevant", 6, 60, 4, 0, sizeIrrelevant, 1.15},
	{"wide spread", 6, 60, 4, 0, wideSpread, 1.05},
	{"two modes", 6, 60, 1, 0, twoModes, 1.15},
	{"linear", 6, 60, 1, 0, linear, 1.05},
	{"linear beyond a large offset", 6, 60, 1, 0, linearBeyondAnOffset, 1.15},
	{"power law", 6, 60, 1, 0, powerLaw, 0.85},
	{"falling with size", 6, 60, 1, 0, falling, 0.85},
	{"slower beyond a size", 6, 60, 1, 0, outOfMemory, 1.02},
	{"heavy tail", 6, 60, 1, 0, heavyTail, 0.95},
	{"drift", 6, 60, 1, 0, drift, 0.5},
	{"sudden change", 6, 60, 1, 0, suddenChange, 0.6},
	{"repeated sizes", 6, 60, 1, 0, repeats(0, 1e6, 1e8, 0.2), 1.02},
	{"repeated sizes beyond a large offset", 6, 60, 4, 0, repeats(6e9, 50, 900, 0.03), 0.6},
	{"clusters of sizes", 6, 60, 4, 0, clusters, 1.02},
	{"node speeds", 6, 60, 6, 0.6, linear, 0.7},
	{"node speeds, no sizes", 6, 60, 6, 0.6, constant, 0.7},
	{"few runs, size irrelevant", 60, 5, 1, 0, sizeIrrelevant, 1.45},
	{"few runs, linear", 60, 5, 1, 0, linear, 0.9},
	{"few runs, any law", 60, 5, 4, 0, anyLaw, 1.05},
	{"few runs, node speeds", 60, 5, 4, 0.6, anyLaw, 0.85},
	{"clip beside a model", 6, 60, 1, 0, clipAndModel, 0.5},
	{"one of two inputs matters", 6, 60, 1, 0, ofTwo(func(_, second float64) float64 { return 3 + second }), 0.5},
	{"two inputs at different rates", 6, 60, 1, 0, ofTwo(func(first, second float64) float64 { return 4*first + second }), 0.5},
	{"product of two inputs", 6, 60, 1, 0, ofTwo(func(first, second float64) float64 { return first * second }), 0.5},
	{"sum of two inputs", 6, 60, 1, 0, ofTwo(func(first, second float64) float64 { return first + second }), 1.02},
}
