package gateway

import (
	"archive/zip"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/formats/historyjson"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/executor"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// MaxEstimatorBytes is the size of the largest trained estimator, as an archive.
const MaxEstimatorBytes = 1 << 30

// estimates is what the gateway has learned, and the trained estimator that it has been given.
type estimates struct {
	*estimator.Planner

	swapping sync.Mutex
	trained  *trained
}

// trained is an open archive of models.
type trained struct {
	*estimator.Models
	archive *zip.ReadCloser
}

// startEstimator takes up the last checkpoint, and learns the rows since.
func (g *Gateway) startEstimator() error {
	const mostRows = 20_000 // reached only by a history that has never had a checkpoint
	shared, seq, err := g.store.Estimates(mostRows)
	if err != nil {
		return err
	}
	auto, err := estimator.Restore(shared, estimator.Archive{Type: g.store.TaskType, Fault: func(name string, err error) {
		g.log().Error("what was learned of a type cannot be read", "type", name, "error", err)
	}})
	if err != nil {
		return err
	}
	g.estimates.Planner = &estimator.Planner{Auto: auto, Epoch: g.began}
	g.sched.UseEstimator(g.estimates.Planner)
	if t, err := g.openTrained(g.folder.estimator()); err == nil {
		g.swapTrained(t)
	} else if !errors.Is(err, fs.ErrNotExist) {
		g.log().Error("going on without the trained estimator", "error", err)
	}
	err = g.store.History(seq, func(line []byte) error {
		if row, err := historyjson.Parse(line); err == nil { // a row that is out of range teaches nothing
			auto.Learn(row)
		}
		return nil
	})
	g.checkpoint(false)
	return err
}

// checkpoint is called under the gateway's lock, or when no task can end, so that it
// takes its true place among the history's rows.
func (g *Gateway) checkpoint(force bool) {
	if c := g.estimates.Checkpoint(force); c != nil {
		g.store.Record(func(tx *store.Tx) error { return tx.SaveEstimates(c) }, func(err error) {
			if err == nil {
				c.Stored()
			}
		})
	}
}

// revise gives a workflow the real sizes of the files that exist, and learned run times and sizes for the rest.
func (g *Gateway) revise(s *submission) {
	s.useMeasuredSizes()
	g.estimates.Revise(s.Spec, s.SubmittedAt, true)
	s.useMeasuredSizes()
}

func (s *submission) useMeasuredSizes() {
	sizes := s.definition.Sizes
	for i := range s.Spec.Files {
		if f := &s.Spec.Files[i]; f.Producer == workflow.NoTask && len(sizes) > 0 {
			f.Bytes, sizes = float64(sizes[0]), sizes[1:]
		} else if f.Producer == workflow.NoTask { // it was stored before sizes were
			f.Bytes = cmp.Or(float64(executor.Size(s.Stored(i))), f.Bytes)
		}
	}
	for i := range s.tasks {
		for k, bytes := range s.tasks[i].OutputBytes {
			s.Spec.Files[s.Spec.Tasks[i].Outputs[k]].Bytes = float64(bytes)
		}
	}
}

// learn takes in an attempt that succeeded, and returns its row of the history.
func (g *Gateway) learn(s *submission, t *sched.Task, r *executor.Result) *workflow.HistoryRow {
	s.Spec.Recount(t.Index)
	row := g.estimates.Row(t, g.nodes[t.Node].Node, r.Runtime.Seconds())
	row.Submitted, row.InputBytes, row.OutputBytes, row.Usage = s.SubmittedAt, float64(r.InputBytes), new(t.Spec.OutputBytes), r.Usage
	g.estimates.Learn(row)
	return row
}

func (g *Gateway) openTrained(path string) (*trained, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, err
	}
	models, err := estimator.OpenModels(archive)
	if err != nil {
		return nil, errors.Join(err, archive.Close())
	}
	models.Fault = func(name string, err error) {
		g.log().Warn("going on without a type's LSTM", "type", name, "error", err)
	}
	return &trained{models, archive}, nil
}

func (t *trained) close() {
	if t != nil {
		t.Close()
		_ = t.archive.Close() // it was only read
	}
}

func (g *Gateway) swapTrained(t *trained) {
	if t == nil {
		g.estimates.Use(nil)
	} else {
		g.estimates.Use(t.Models)
		g.log().Info("trained estimator active", "version", t.Version(), "types", len(t.Types))
	}
	g.estimates.trained.close()
	g.estimates.trained = t
	g.release.Reset(releaseAfter)
}

// UseEstimator swaps in a trained estimator, given as a zip archive of its folder, if
// every model in it passes its checks.
func (g *Gateway) UseEstimator(archive io.Reader) (api.Estimator, error) {
	if err := g.vetUnsigned(false); err != nil {
		return api.Estimator{}, err
	}
	return g.useEstimator(archive)
}

func (g *Gateway) useEstimator(archive io.Reader) (api.Estimator, error) {
	g.estimates.swapping.Lock()
	defer g.estimates.swapping.Unlock()
	var t *trained
	err := durable.Replace(g.folder.estimator(), 0o600, func(f *os.File) error {
		spare, err := g.folder.spareBytes()
		if size, copyErr := io.Copy(f, io.LimitReader(archive, spare)); err != nil || copyErr != nil {
			return errors.Join(err, copyErr)
		} else if size >= spare {
			return refusal.ErrDiskFull
		}
		if t, err = g.openTrained(f.Name()); err == nil {
			err = t.Check()
		}
		if err != nil {
			return refusal.Unusable.Errorf("the estimator: %v", err)
		}
		return nil
	})
	if err != nil {
		t.close()
		return api.Estimator{}, store.AsDiskFull(err)
	}
	g.swapTrained(t)
	return t.describe(), nil
}

// DropEstimator goes on without a trained estimator.
func (g *Gateway) DropEstimator() (api.Estimator, error) {
	g.estimates.swapping.Lock()
	defer g.estimates.swapping.Unlock()
	if err := os.Remove(g.folder.estimator()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return api.Estimator{}, err
	}
	g.swapTrained(nil)
	return api.Estimator{}, durable.Sync(g.folder.State())
}

// Estimator describes the trained estimator.
func (g *Gateway) Estimator() api.Estimator {
	g.estimates.swapping.Lock()
	defer g.estimates.swapping.Unlock()
	return g.estimates.trained.describe()
}

func (t *trained) describe() api.Estimator {
	if t == nil {
		return api.Estimator{}
	}
	return api.Estimator{Version: t.Version(), Types: len(t.Types)}
}

func (g *Gateway) closeEstimator() {
	g.estimates.swapping.Lock()
	defer g.estimates.swapping.Unlock()
	if g.estimates.Planner != nil {
		g.checkpoint(true)
		g.swapTrained(nil)
	}
}
