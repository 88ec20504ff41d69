package estimator

import (
	"hash/crc32"
	"maps"
	"math"
	"slices"

	"github.com/verge-runtime/verge/core/workflow"
)

// The shape of what an LSTM takes and gives.
const (
	// Steps is the number of points in a series. They are spread evenly over the run, so
	// one model serves runs of a second and of a day, with no padding.
	Steps      = 32
	Inputs     = 14
	MaxMetrics = 16
)

// Forecast holds predicted series, by step, then host, then channel. Channel 0 is the
// time since the start in milliseconds, and the rest are the metrics.
type Forecast struct {
	Metrics []string
	Hosts   int
	Values  []float32
}

func (f *Forecast) series(host, channel int) (s [Steps]float32) {
	channels := 1 + len(f.Metrics)
	for step := range s {
		s[step] = f.Values[(step*f.Hosts+host)*channels+channel]
	}
	return s
}

func (f *Forecast) asymmetry(host, metric, lag int) float64 {
	return asymmetry(new(f.series(host, 1+metric)), lag)
}

// Forecaster predicts a run's series before it starts.
type Forecaster interface {
	// Forecast returns nil if it has no model of the type. The result holds until the next call.
	Forecast(r *workflow.Run, hosts []workflow.Host) *Forecast
}

func forecast(f Forecaster, r *workflow.Run, hosts []workflow.Host) *Forecast {
	if f == nil {
		return nil
	}
	return f.Forecast(r, hosts)
}

func nodeKey(h *workflow.Host) uint32 { return crc32.ChecksumIEEE([]byte(h.Node)) }

// dayAndHour are in UTC, and 0 if the time is not known.
func dayAndHour(r *workflow.Run) (day, hour float64) {
	if r.Submitted.IsZero() {
		return 0, 0
	}
	t := r.Submitted.UTC()
	return float64(t.Weekday()), float64(t.Hour())
}

// FillInputs writes an LSTM's inputs, by step, then host: Table II of the paper, and
// how far the run has come. A node's name enters as four bits of its hash.
func FillInputs(x []float32, r *workflow.Run, hosts []workflow.Host) {
	const damped = 0.25 // the calendar seldom matters, and is easily overfitted
	day, hour := dayAndHour(r)
	daySin, dayCos := math.Sincos(2 * math.Pi * day / 7)
	hourSin, hourCos := math.Sincos(2 * math.Pi * hour / 24)
	for i := range hosts {
		h, key := &hosts[i], nodeKey(&hosts[i])
		for c, v := range [...]float64{
			math.Log1p(r.InputBytes), math.Log1p(h.Speed), math.Log1p(float64(h.Cores)), math.Log1p(h.MemoryBytes / 1e9),
			float64(key & 1), float64(key >> 1 & 1), float64(key >> 2 & 1), float64(key >> 3 & 1),
			damped * daySin, damped * dayCos, damped * hourSin, damped * hourCos,
		} {
			x[i*Inputs+c] = float32(v)
		}
	}
	width := len(hosts) * Inputs
	for step := range Steps {
		rows, share := x[step*width:][:width], float64(step+1)/Steps
		copy(rows, x[:width])
		log := float32(math.Log(share))
		for row := range slices.Chunk(rows, Inputs) {
			row[Inputs-2], row[Inputs-1] = float32(share), log
		}
	}
}

// MetricsOf names the series that are modelled, of those in a usage.
func MetricsOf(u workflow.Usage) []string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(u)), func(name string) bool { return name == workflow.SampleTimes || len(u[name]) == 0 })
	return names[:min(len(names), MaxMetrics)]
}

// Resample interpolates one of a row's series at the Steps, if it has that series.
func Resample(row *workflow.HistoryRow, metric string) (s [Steps]float32, ok bool) {
	values, times := row.Usage[metric], row.Usage[workflow.SampleTimes]
	if len(values) == 0 {
		return s, false
	}
	timeOf := func(i int) float64 {
		if len(times) == len(values) {
			return times[i]
		}
		return row.RuntimeS * float64(i+1) / float64(len(values))
	}
	next := 0
	for step := range s {
		at := row.RuntimeS * float64(step+1) / Steps
		for next < len(values)-1 && timeOf(next) < at {
			next++
		}
		v := values[next]
		if next > 0 && timeOf(next) > at && timeOf(next-1) < at {
			v += (values[next-1] - v) * (timeOf(next) - at) / (timeOf(next) - timeOf(next-1))
		}
		s[step] = float32(min(max(v, 0), 1e18))
	}
	return s, true
}

// asymmetry is the time-reversal asymmetry statistic, equation 1 of the paper. It is 0
// for a flat series.
func asymmetry(s *[Steps]float32, lag int) float64 {
	var cubes, squares float64
	for t := range Steps - lag {
		d := float64(s[t+lag] - s[t])
		cubes, squares = cubes+d*d*d, squares+d*d
	}
	if !(squares > 0 && squares < math.MaxFloat64) {
		return 0
	}
	return cubes / squares / math.Sqrt(squares/float64(Steps-lag))
}
