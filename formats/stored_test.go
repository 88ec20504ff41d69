package formats_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/formats/vergeyaml"
)

func TestStoredTextKeepsTheNamesOfItsDialect(t *testing.T) {
	const text = `tasks: [{name: r, each: 09..09, outputs: ["$VERGE_ITEM*"]}, {name: s, each: ["01"]}]`
	for dialect, want := range map[vergeyaml.Dialect][]string{
		vergeyaml.FirstDialect:   {"r/9", "s/01", "$VERGE_ITEM*"},
		vergeyaml.PresentDialect: {"r/09", "s/01", "09*"},
	} {
		written, err := formats.ParseStoredWorkflow("w", []byte(text), dialect)
		if err != nil {
			t.Fatal(err)
		}
		w, err := written.Expand(nil, 10)
		if err != nil {
			t.Fatal(err)
		}
		got := []string{w.Tasks[0].Name, w.Tasks[1].Name, w.Files[0].Name}
		if !slices.Equal(got, want) || w.Files[0].Pattern != (dialect == vergeyaml.PresentDialect) {
			t.Errorf("dialect %d gives %q and the output %+v", dialect, got, w.Files[0])
		}
	}
}

func parseFirstDialect(t *testing.T, lines string) *workflow.Workflow {
	t.Helper()
	w, err := formats.ParseStoredWorkflow("w", []byte(taskWith(lines)), vergeyaml.FirstDialect)
	if err != nil {
		t.Fatalf("%q: %v", lines, err)
	}
	return w
}

func TestAStoredCommandGetsBackWhatYAMLDropped(t *testing.T) {
	for lines, want := range map[string]string{
		`run: ! grep -q ERROR log`:          `! grep -q ERROR log`,
		`run: ! true`:                       `! true`,
		"run:\n  ! grep x":                  `! grep x`,
		"run: &c ! grep x\ntype: *c":        `! grep x`,
		"<<: {run: ! grep x}":               `! grep x`,
		`run: ! grep "a  # b" log # really`: `! grep "a  # b" log # really`,
		`run: echo ${line%% #*}`:            `echo ${line%% #*}`,
		`run: "grep '\bword\b' f"`:          `grep '\bword\b' f`,
	} {
		w := parseFirstDialect(t, lines)
		if task := w.Tasks[0]; task.Run != want || !task.Restored || w.Misread != "" {
			t.Errorf("%q gives %q, restored %t, misread %q", lines, task.Run, task.Restored, w.Misread)
		}
	}
	w, err := formats.ParseStoredWorkflow("w", []byte("on_failure: ! ping a\ntasks: [{name: a}]"), vergeyaml.FirstDialect)
	if err != nil || w.OnFailure.Run != "! ping a" {
		t.Errorf("a hook gives %+v, %v", w, err)
	}
}

func TestAStoredTextThatLostNothingIsReadAsBefore(t *testing.T) {
	for _, lines := range []string{"run: make #42", "run: &unused make\ntimeout: &t 5m", "run: make # it's fine"} {
		w := parseFirstDialect(t, lines)
		if task := w.Tasks[0]; task.Run != "make" || task.Restored || w.Misread != "" {
			t.Errorf("%q gives %q, restored %t, misread %q", lines, task.Run, task.Restored, w.Misread)
		}
	}
}

func TestAStoredTextWithTwoMeaningsLoadsAsMisread(t *testing.T) {
	for _, lines := range []string{
		`run: !grep x`, `run: ! "./check"`, "run: ! |\n  grep x", "run: !", "run: cd x\n  make", "run: ! grep a\n  ! grep b", "run: |\n  make\n  retries: 2",
		"run:\n  #!/usr/bin/python3\n  print(1)", `env: {A: !secret key}`, `env: {A: x,y}`, "env:\n  A: &amp", "env:\n  A: #f00", "env:\n  A: build #42",
	} {
		if w := parseFirstDialect(t, lines); !strings.HasPrefix(w.Misread, "w:") {
			t.Errorf("%q gives %q, misread %q", lines, w.Tasks[0].Run, w.Misread)
		}
	}
}
