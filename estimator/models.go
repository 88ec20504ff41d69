package estimator

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/models/onnxpb"
	"github.com/verge-runtime/verge/models/ort"
)

const (
	loadedModels = 32
	// trialLimit bounds a model's first run. Later ones need no timer, as the permitted
	// operators take the same time on any data.
	trialLimit = time.Second
	// MaxForecastTime is what a model may take for one node when it is checked.
	MaxForecastTime = 20 * time.Millisecond
)

// Models is a trained estimator as a Forecaster. It loads a type's LSTM into ONNX
// Runtime when that is needed. It is not safe for concurrent use.
type Models struct {
	*bundle.Estimator
	// Fault, if set, hears of a model that failed. Its type then goes without.
	Fault func(taskType string, err error)

	loaded   *simplelru.LRU[string, *lstm] // nil for one that failed
	x        []float32
	forecast Forecast
}

type lstm struct {
	session *ort.Session
	metrics []string
	timed   bool
}

// OpenModels reads the manifest of a trained estimator.
func OpenModels(dir fs.FS) (*Models, error) {
	if _, err := ort.Load(); err != nil {
		return nil, err
	}
	b, err := bundle.OpenEstimator(dir)
	if err != nil {
		return nil, err
	}
	m := &Models{Estimator: b}
	m.loaded, err = simplelru.NewLRU(loadedModels, func(_ string, l *lstm) {
		if l != nil {
			_ = l.session.Close() // it fails only when called twice
		}
	})
	return m, err
}

// Close frees the loaded models.
func (m *Models) Close() { m.loaded.Purge() }

// Check loads and runs every model, and fails at the first that is damaged or slow.
func (m *Models) Check() error {
	for name := range m.Types {
		fastest := time.Hour
		for try := 0; try < 5 && fastest > MaxForecastTime; try++ {
			start := time.Now()
			if _, err := m.run(&workflow.Run{Type: name}, reference); err != nil {
				return fmt.Errorf("type %q: %w", name, err)
			}
			fastest = min(fastest, time.Since(start))
		}
		if fastest > MaxForecastTime {
			return fmt.Errorf("type %q: its model takes %v; the limit is %v", name, fastest.Round(time.Millisecond), MaxForecastTime)
		}
	}
	m.Close()
	return nil
}

// Forecast implements Forecaster.
func (m *Models) Forecast(r *workflow.Run, hosts []workflow.Host) *Forecast {
	if m.Types[r.Type] == "" {
		return nil
	}
	f, err := m.run(r, hosts)
	if err != nil {
		m.keep(r.Type, nil, err)
	}
	return f
}

// lacks reports whether a forecast for a type would read the disk.
func (m *Models) lacks(taskType string) bool {
	return m.Types[taskType] != "" && !m.loaded.Contains(taskType)
}

// keep takes in a type's model, or the error for which it goes without.
func (m *Models) keep(taskType string, l *lstm, err error) {
	m.loaded.Remove(taskType)
	m.loaded.Add(taskType, l)
	if err != nil && m.Fault != nil {
		m.Fault(taskType, err)
	}
}

func (m *Models) run(r *workflow.Run, hosts []workflow.Host) (_ *Forecast, err error) {
	l, found := m.loaded.Get(r.Type)
	if !found {
		l, err = m.read(r.Type)
		if err != nil {
			return nil, err
		}
		m.loaded.Add(r.Type, l)
	}
	if l == nil {
		return nil, nil
	}
	f, rows, channels := &m.forecast, Steps*len(hosts), 1+len(l.metrics)
	m.x = slices.Grow(m.x[:0], rows*Inputs)[:rows*Inputs]
	*f = Forecast{l.metrics, len(hosts), slices.Grow(f.Values[:0], rows*channels)[:rows*channels]}
	FillInputs(m.x, r, hosts)
	err = l.session.Bind(
		ort.Tensor{Name: bundle.RunInput, Shape: []int64{Steps, int64(len(hosts)), Inputs}, Data: m.x},
		ort.Tensor{Name: bundle.SeriesOutput, Shape: []int64{Steps, int64(len(hosts)), int64(channels)}, Data: f.Values})
	if err == nil && l.timed {
		err = l.session.Run()
	} else if err == nil {
		l.timed, err = true, l.session.RunWithin(trialLimit)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// read changes nothing in m, so it may run beside the other methods.
func (m *Models) read(taskType string) (*lstm, error) {
	data, err := m.Model(taskType)
	if err != nil {
		return nil, err
	}
	model, err := ort.Vet(data, bundle.SeriesOutput, "LSTM")
	if err != nil {
		return nil, err
	}
	l := &lstm{}
	if l.metrics, err = ModelMetrics(model); err != nil {
		return nil, err
	}
	l.session, err = ort.NewSession(data, []string{bundle.RunInput}, []string{bundle.SeriesOutput})
	if err != nil {
		return nil, err
	}
	return l, nil
}

// ModelMetrics returns the names of the series that a model predicts, after the time.
func ModelMetrics(model *onnxpb.ModelProto) (metrics []string, err error) {
	for _, entry := range model.MetadataProps {
		if entry.GetKey() == bundle.MetricKey(len(metrics)) {
			metrics = append(metrics, entry.GetValue())
		}
	}
	if len(metrics) > MaxMetrics {
		return nil, errors.New("it predicts more metrics than Verge can use")
	}
	return metrics, nil
}
