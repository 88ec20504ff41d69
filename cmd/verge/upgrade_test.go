package main

import (
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"

	"github.com/verge-runtime/verge/runtime/client"
)

// Each archive is the data folder of a released gateway that ran the workflow done, was
// given two policies, and was stopped during the second task of the workflow unfinished.
func TestReleasedDataFoldersOpenWhole(t *testing.T) {
	for _, archive := range must(filepath.Glob("testdata/released/*.tar.gz")) {
		r, f := newRig(t), must(os.Open(archive))
		must(client.Extract(must(gzip.NewReader(f)), r.data))
		f.Close()
		list := must(r.start().List(t.Context(), 10)).Workflows
		unfinished, done := list[0].ID, list[1].ID
		r.ends(unfinished, "succeeded: a succeeded 1, b succeeded 2")
		r.cli("fetch", unfinished, "--out", r.shared)
		r.cli("fetch", done, "--out", r.shared)
		contains(t, readFile(r.path("y"))+" "+readFile(r.path("out"))+" "+r.cli("logs", done), "first kept a | said")
		contains(t, r.cli("policy", "rollback"), "default (onnx, version f4d7669d69ef)")
		if rows := r.history(); len(rows) != 3 {
			t.Errorf("%s: the history has %d types", archive, len(rows))
		}
		if again := r.wait(r.submit("name: done\ntasks: [{name: a, run: 'true'}]")); again.Tasks[0].EstimateS > 1 {
			t.Errorf("%s: the old history taught nothing", archive)
		}
	}
}
