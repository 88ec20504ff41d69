// Package lstm trains the run-time paper's LSTMs, one for each type of task, and
// exports them to ONNX. Each predicts a run's series from what is known before it.
package lstm

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/models/bundle"
)

// DefaultEpochs is the paper's.
const DefaultEpochs = 100

// Config says how to train.
type Config struct {
	Seed   uint64
	Epochs int
	// From, if set, is the estimator to go on from. Its types that the history lacks are kept as they are.
	From *bundle.Estimator
}

// Summary counts what was trained.
type Summary struct {
	Rows    int `json:"rows"`
	Trained int `json:"types_trained"`
	Kept    int `json:"types_kept"`
}

// Train writes an estimator into a folder, which may be that of From. What is there
// stays in force until all of the new one has been written. The same rows and seed give
// the same files.
func (c *Config) Train(ctx context.Context, history iter.Seq2[*workflow.HistoryRow, error], dir string) (s Summary, err error) {
	models, earlier := map[string]*model{}, map[string]string{}
	if c.From != nil {
		earlier = c.From.Types
	}
	for row, err := range history {
		if err == nil && models[row.Type] == nil {
			models[row.Type], err = c.begin(row.Type, earlier[row.Type] != "")
		}
		if err != nil {
			return s, err
		}
		models[row.Type].add(row)
		s.Rows++
	}
	names := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(models)), maps.Keys(earlier)))))
	if len(names) > bundle.MaxEstimatorTypes {
		return s, fmt.Errorf("there are %d types; the limit is %d", len(names), bundle.MaxEstimatorTypes)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return s, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	hashes := make([]string, len(names))
	s.Trained, s.Kept = len(models), len(names)-len(models)
	for i, name := range names {
		m := models[name]
		delete(models, name)
		group.Go(func() error {
			file, err := c.finish(ctx, name, m)
			if err == nil {
				hashes[i], err = bundle.SaveModel(dir, file)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return s, err
	}
	types := make(map[string]string, len(names))
	for i, name := range names {
		types[name] = hashes[i]
	}
	return s, bundle.SaveEstimator(dir, types)
}

func (c *Config) begin(taskType string, trained bool) (*model, error) {
	m := newModel(taskType, c.Seed)
	if !trained {
		return m, nil
	}
	file, err := c.From.Model(taskType)
	if err == nil {
		err = m.load(file)
	}
	if err != nil {
		return nil, fmt.Errorf("the earlier model of type %q: %w", taskType, err)
	}
	return m, nil
}

func (c *Config) finish(ctx context.Context, taskType string, m *model) ([]byte, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if m == nil {
		return c.From.Model(taskType)
	}
	m.fit(c.Epochs)
	return m.export()
}
