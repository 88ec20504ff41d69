package ensemble

import (
	"errors"
	"math"
	"slices"

	"github.com/verge-runtime/verge/core/workflow"
)

// Peak learns an amount that must seldom be underestimated, such as a run's peak memory. It
// adds to a model's median a margin taken from that model's own errors. Nodes make no difference to it.
type Peak struct {
	Model Model
	// Errors says by how much each of the latest runs passed its median, as a logarithm.
	Errors []float32

	margin, largest, growth float64
	summed                  bool // those are up to date
}

const (
	peakWindow   = 256
	errorsWindow = 128
	// A bound aims to be passed by three runs in a hundred, so that drift and first runs still leave it under one in twenty.
	peakCoverage                   = 0.97
	firstAllowance, leastAllowance = 0.5, 0.005
)

// Bounds are what a run is expected to reach.
type Bounds struct {
	Median float64
	// Likely is Upper, less what goes beyond both the median and all that has been seen.
	Likely float64
	Upper  float64
}

// Known reports whether it has learned a run.
func (k *Peak) Known() bool { return k.Model.Seen > 0 }

// Bounds predicts a run, if it is Known.
func (k *Peak) Bounds(p *Pool, r *workflow.Run, outside Outside) Bounds {
	if !k.summed {
		k.sumUp()
	}
	s := k.Model.Survey(p, r)
	median := s.On(&workflow.Host{}, outside)
	seen := max(k.largest, median)
	upper := median * math.Exp(k.margin)
	if s.logSize <= k.Model.Curves.Largest { // so that a few wild errors do not take it far beyond all that has been seen
		upper = min(upper, seen*math.Exp(k.growth))
	}
	// The first runs say little of how much the amount varies.
	runs := float64(len(k.Model.Runs))
	upper *= 1 + leastAllowance + firstAllowance/(runs*runs)
	return Bounds{Median: median, Likely: min(upper, seen), Upper: upper}
}

func (k *Peak) sumUp() {
	k.margin = marginOf(k.Errors)
	k.largest, k.growth = largestOf(k.Model.Runs)
	k.summed = true
}

// marginOf picks the error that split conformal prediction would, or the largest if there are too few for that.
func marginOf(errs []float32) float64 {
	if len(errs) == 0 {
		return 0
	}
	var buffer [errorsWindow]float32
	sorted := append(buffer[:0], errs...)
	slices.Sort(sorted)
	rank := int(math.Ceil(peakCoverage * float64(len(sorted)+1)))
	return max(float64(sorted[min(rank, len(sorted))-1]), 0)
}

// largestOf returns the largest amount, and the logarithm of how much the latest runs have raised it.
func largestOf(runs []run) (largest, growth float64) {
	const latest, mostGrowth = 16, 0.05
	log, before := runs[0].Log, runs[0].Log
	for i := range runs {
		log = max(log, runs[i].Log)
		if i < len(runs)-latest {
			before = log
		}
	}
	return fromLog(float64(log)), min(float64(log-before), mostGrowth)
}

// Learn adds a run, which must have no host.
func (k *Peak) Learn(p *Pool, r *workflow.Run, amount float64, outside Outside) {
	if k.Known() {
		median := k.Model.Survey(p, r).On(&workflow.Host{}, outside)
		k.Errors = slices.Delete(k.Errors, 0, max(len(k.Errors)+1-errorsWindow, 0))
		k.Errors = append(k.Errors, float32(toLog(amount)-toLog(median)))
	}
	k.Model.Window = peakWindow
	k.Model.Learn(p, r, amount, outside)
	k.summed = false
}

// Pack appends its exported fields to data.
func (k *Peak) Pack(data []byte) []byte {
	c := codec{data: k.Model.Pack(data)}
	k.codeErrors(&c)
	return c.data
}

// Unpack reads what Pack wrote, and returns the data that follows.
func (k *Peak) Unpack(data []byte) (rest []byte, err error) {
	data, err = k.Model.Unpack(data)
	if err != nil {
		return nil, err
	}
	c := codec{data: data, reading: true}
	k.codeErrors(&c)
	if c.short {
		return nil, errors.New("its errors are damaged")
	}
	return data[c.read:], nil
}

func (k *Peak) codeErrors(c *codec) {
	codeList(c, &k.Errors, func(e *float32) { c.shortFloats(e) })
}
