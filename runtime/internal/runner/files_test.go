package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

func TestLinksStayUnlessTheFolderWouldTakeTheirTargetsWithIt(t *testing.T) {
	r := newRig(t)
	r.write(r.kept, "private", "not the task's")
	r.attempt.Outputs = []Output{{Name: "out"}, {Name: "other"}}
	r.command = func(_ context.Context, job *Job) error {
		r.check(os.Mkdir(filepath.Join(job.Dir, "out"), 0o755))
		r.write(job.Dir, "out/file", "1")
		r.write(job.Dir, "other", "2")
		r.write(job.Dir, "scratch", "3")
		for name, target := range map[string]string{
			"absolute": job.Dir + "/out/file", "dangling": "absent", "escapes": "../../private", "outside": r.stored("private"),
			"relative": "file", "scratch": "../scratch", "sibling": "../other", "up": "..",
		} {
			r.check(os.Symlink(target, filepath.Join(job.Dir, "out", name)))
		}
		return nil
	}
	result := r.run(t.Context(), wholeRun)
	r.check(result.Err)
	want := "absolute->file dangling->absent escapes->../../private file=1 outside->" + r.stored("private") + " relative->file scratch=3 sibling->../other up->.."
	if got := r.describe(result.Outputs[0]); got != want {
		t.Errorf("it kept\n%s, not\n%s", got, want)
	}
}

func TestAnInputThatHasRottedIsMissingAndNothingRuns(t *testing.T) {
	r := newRig(t)
	r.input("sound", "1")
	rotten := r.input("rotten", "2")
	r.write(r.kept, "blobs/"+rotten.Hash.String(), "33")
	if result := r.run(t.Context(), ""); !slices.Equal(result.Missing, []int{1}) {
		t.Errorf("the result is %+v", result)
	}
}

func TestTwoInputsOfOneNameAreRefused(t *testing.T) {
	r := newRig(t)
	r.input("dir/a", "1")
	r.input("dir/a/b", "2")
	if result := r.run(t.Context(), ""); !strings.Contains(fmt.Sprint(result.Err), `two of its inputs are named "dir/a"`) {
		t.Errorf("it ended with %v", result.Err)
	}
}

// layering is a driver that is offered layers, and cannot mount them.
type layering struct {
	*fake
	offered []string
}

func (l *layering) CanLayer(string, *User) bool { return true }

func (l *layering) Prepare(job *Job) (Instance, error) {
	for _, layer := range job.Layers {
		entries, _ := os.ReadDir(layer)
		for _, e := range entries {
			l.offered = append(l.offered, e.Name())
		}
	}
	if job.Layers != nil {
		return nil, ErrNoLayers
	}
	return l.fake.Prepare(job)
}

func TestLargeInputsAreLayersOrElseCopies(t *testing.T) {
	r := newRig(t)
	driver := &layering{fake: r.fake}
	r.runner.Driver = driver
	r.input("clip", "small")
	r.input("model", strings.Repeat("m", layerBytes))
	r.command = func(_ context.Context, job *Job) error {
		_, err := os.Stat(filepath.Join(job.Dir, "model"))
		return err
	}
	if result := r.run(t.Context(), wholeRun); result.Err != nil || !slices.Equal(driver.offered, []string{"model"}) {
		t.Errorf("it ended with %v, and the layers held %q", result.Err, driver.offered)
	}
}

func TestAnyNumberOfLargeInputsFitTheLayers(t *testing.T) {
	large := tree.Entry{Ref: tree.Ref{Kind: tree.File, Blob: tree.Blob{Size: layerBytes}}}
	layers, rest := divide(nil, slices.Repeat([]tree.Entry{large}, 100))
	if len(layers) != MaxLayers || len(slices.Concat(layers...)) != 100 || len(rest) > 0 {
		t.Errorf("there are %d layers, and %d inputs to copy", len(layers), len(rest))
	}
}
