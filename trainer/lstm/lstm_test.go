package lstm

import (
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/models/bundle"
)

// history has runs that take a second a megabyte, times a factor.
func history(taskType string, rows int, factor float64) iter.Seq2[*workflow.HistoryRow, error] {
	return func(yield func(*workflow.HistoryRow, error) bool) {
		rng := rand.New(rand.NewPCG(1, 1))
		for i := range rows {
			mb := 1 + 19*rng.Float64()
			r := &workflow.HistoryRow{RuntimeS: factor * mb, Usage: workflow.Usage{"cpu_pct": {90, 100, 20}, "rss_mb": {1, mb, 2 * mb}}}
			r.Run = workflow.Run{Type: taskType, InputBytes: mb * 1e6, Submitted: time.Unix(int64(i)*5000, 0), Host: hosts[i%2]}
			if !yield(r, nil) {
				return
			}
		}
	}
}

var hosts = []workflow.Host{{Node: "a", Speed: 0.3, Cores: 4}, {Node: "b", Speed: 1.1, Cores: 8, MemoryBytes: 8e9}}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	m := newModel("a", 1)
	for row, err := range history("a", 8, 1) {
		check(t, err)
		m.add(row)
	}
	m.fit(3)
	e := &m.examples[0]
	m.gradient(e)
	grads, largest := append([]float32(nil), m.net.Grads...), 0.0
	for i, w := range m.net.weights {
		const h = 2e-3
		m.net.weights[i] = w + h
		above := m.gradient(e)
		m.net.weights[i] = w - h
		below := m.gradient(e)
		m.net.weights[i] = w
		want := (above - below) / (2 * h)
		if largest = max(largest, math.Abs(want)); math.Abs(float64(grads[i])-want) > 3e-4+0.01*math.Abs(want) {
			t.Fatalf("weight %d: got %g, want %g", i, grads[i], want)
		}
	}
	if largest < 0.05 {
		t.Errorf("the largest gradient is %g, too small to tell", largest)
	}
}

func open(t *testing.T, dir string) *estimator.Models {
	models, err := estimator.OpenModels(os.DirFS(dir))
	check(t, err)
	check(t, models.Check())
	t.Cleanup(models.Close)
	return models
}

func TestONNXRuntimeMatchesTheTrainer(t *testing.T) {
	online, dir := NewOnline(1), t.TempDir()
	for row, err := range history("a", 40, 1) {
		check(t, err)
		online.Learn(row)
	}
	file, err := online.models["a"].export()
	check(t, err)
	hash, err := bundle.SaveModel(dir, file)
	check(t, err)
	check(t, bundle.SaveEstimator(dir, map[string]string{"a": hash}))
	models := open(t, dir)
	for row, err := range history("a", 10, 1) {
		check(t, err)
		got, want := models.Forecast(&row.Run, hosts), online.Forecast(&row.Run, hosts)
		for i, v := range want.Values {
			if gap := math.Abs(float64(got.Values[i]-v)) / max(1, math.Abs(float64(v))); gap > 1e-4 {
				t.Fatalf("value %d: got %g, want %g", i, got.Values[i], v)
			}
		}
	}
}

func TestTrainingLearnsAndGoesOn(t *testing.T) {
	dir, config := t.TempDir(), Config{Seed: 1, Epochs: 40}
	train := func(taskType string, rows int, factor float64) *estimator.Models {
		_, err := config.Train(t.Context(), history(taskType, rows, factor), dir)
		check(t, err)
		models := open(t, dir)
		config.From = models.Estimator
		return models
	}
	expect := func(m *estimator.Models, taskType string, mb, wantS float64) {
		t.Helper()
		f := m.Forecast(&workflow.Run{Type: taskType, InputBytes: mb * 1e6, Submitted: time.Unix(0, 0)}, hosts[:1])
		if gotS := float64(f.Values[len(f.Values)-3]) / 1000; math.Abs(gotS-wantS) > 0.15*wantS {
			t.Errorf("%s at %g MB: got %g s, want %g", taskType, mb, gotS, wantS)
		}
	}
	first := train("a", 60, 1)
	expect(first, "a", 4, 4)
	expect(first, "a", 16, 16)
	if train("b", 5, 1).Types["a"] != first.Types["a"] {
		t.Error("a type with no new rows has changed")
	}
	expect(train("a", 20, 2), "a", 10, 20)
	if files, _ := filepath.Glob(filepath.Join(dir, "*")); len(files) != 3 {
		t.Errorf("the folder holds %v", files)
	}
}
