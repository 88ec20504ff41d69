package layout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const text = `
name: w
files: [script]
tasks:
  - {name: grab, run: x, outputs: [raw]}
  - {name: plot, after: grab, run: x, outputs: [plot.png]}
  - {name: sum, after: grab, run: x, outputs: [sum.txt]}`

func newLayout(t *testing.T) *Layout {
	spec, err := formats.ParseStoredWorkflow("w", []byte(text))
	check(t, err)
	return New(spec, filepath.Join(t.TempDir(), "w"))
}

// filled returns a layout in which each file holds its own name.
func filled(t *testing.T) *Layout {
	l := newLayout(t)
	check(t, l.Make())
	for i, f := range l.Spec.Files {
		check(t, os.WriteFile(l.Stored(i), []byte(f.Name), 0o644))
	}
	return l
}

func listing(t *testing.T, l *Layout) string {
	entries, err := os.ReadDir(l.Dir)
	check(t, err)
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return strings.Join(names, " ")
}

// Data folders of earlier releases hold these names.
func TestFilesAreNumberedAndOnlyResultsAndLogsStay(t *testing.T) {
	l := filled(t)
	check(t, os.WriteFile(Log(l.Dir, 2, 1), nil, 0o600))
	check(t, os.Mkdir(l.Arriving(), 0o700))
	if got := listing(t, l); got != "arriving log.2.1 out.0.0 out.1.0 out.2.0 own.0" {
		t.Errorf("it holds %s", got)
	}
	l.RemoveIntermediates()
	if got := listing(t, l); got != "log.2.1 out.1.0 out.2.0" {
		t.Errorf("at its end it holds %s", got)
	}
}

func TestResultsAreTheFinalOutputsOfTasksThatSucceeded(t *testing.T) {
	l := filled(t)
	succeeded := func(task int) bool { return l.Spec.Tasks[task].Name != "sum" }
	results, err := l.Results(succeeded)
	check(t, err)
	if len(results) != 1 || results[0].Name != "plot.png" {
		t.Fatalf("they are %v", results)
	}
	check(t, os.Remove(results[0].Stored))
	if results, err := l.Results(succeeded); err != nil || len(results) > 0 {
		t.Errorf("without the file they are %v, with error %v", results, err)
	}
}

func TestARunSharesItsSchedulesFilesAndTheirDigests(t *testing.T) {
	schedule := filled(t)
	own := slices.IndexFunc(schedule.Spec.Files, func(f workflow.File) bool { return f.IsSent() })
	want, err := schedule.Digest(own)
	check(t, err)
	run := newLayout(t)
	check(t, run.LinkSent(schedule))
	check(t, os.RemoveAll(schedule.Dir))
	if content, err := os.ReadFile(run.Stored(own)); string(content) != "script" || listing(t, run) != "own.0" {
		t.Errorf("the run has %s, with %q; error %v", listing(t, run), content, err)
	}
	run.Remove(own)
	if got, err := run.Digest(own); got != want {
		t.Errorf("it read the file again, for the digest %q and the error %v", got, err)
	}
}

func TestAFailedFlushIsReportedUnlessVolatile(t *testing.T) {
	l := newLayout(t)
	if l.Sync(l.Stored(0)) == nil {
		t.Error("it flushed a file that is not there")
	}
	l.Volatile = true
	check(t, l.Sync(l.Stored(0)))
}
