package estimator_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
)

func TestAWorkflowIsRevisedByTheInputThatMatters(t *testing.T) {
	p := estimator.Planner{Auto: estimator.NewAuto()}
	d := dice{rand.New(rand.NewPCG(9, 9))}
	for range 12 {
		clip, model := d.bytes(1e5, 1e6), d.bytes(8e7, 1.2e8)
		r := row("detect", "", clip+model, clip/1e4)
		r.InputSizes = []float64{clip, model}
		p.Learn(r)
	}
	w := &workflow.Workflow{
		Files: []workflow.File{
			{Name: "model.onnx", Bytes: 3e8, Producer: workflow.NoTask},
			{Name: "clip.mp4", Bytes: 5e5, Producer: workflow.NoTask},
		},
		Tasks: []workflow.Task{{Name: "a", Type: "detect", Cores: 1, Inputs: []int{0, 1}}},
	}
	if err := w.Link(); err != nil {
		t.Fatal(err)
	}
	p.Revise(w, time.Time{}, false)
	near(t, "its run time", w.Tasks[0].RuntimeS, 50, 0.05)
}
