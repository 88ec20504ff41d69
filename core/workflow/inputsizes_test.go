package workflow_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
)

func TestInputSizes(t *testing.T) {
	// The files have 1, 2, 4, … bytes, so a sum says which are in it.
	for names, want := range map[string][]float64{
		"":                                  nil,
		"clip.mp4":                          nil,
		"part.csv part.csv part.csv":        nil,
		"model.onnx clip.mp4":               {2, 1},
		"zebra.mp4 model.onnx":              {1, 2},
		"right.csv left.csv":                {2, 1},
		"part.csv index part.csv":           {2, 5},
		"1.png 2.png 3.png 4.png 5.png a.z": {31, 32},
		"1.png 2.png 3.png 4.png 5.png":     nil,
		"x.a x.b x.c x.d x.e x.a":           {33, 2, 4, 24},
	} {
		w := &workflow.Workflow{Tasks: make([]workflow.Task, 1)}
		for i, name := range strings.Fields(names) {
			w.Files = append(w.Files, workflow.File{Name: name, Bytes: float64(int(1) << i)})
			w.Tasks[0].Inputs = append(w.Tasks[0].Inputs, i)
		}
		got := w.InputSizes(0)
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", names, got, want)
		}
	}
}
