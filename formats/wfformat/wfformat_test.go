package wfformat_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats/wfformat"
)

const (
	flatTasks = `[
  {"name": "cut_ID01", "type": "compute", "runtime": 7, "machine": "a", "memory": 5e8, "arguments": ["-n"],
   "files": [{"link": "output", "name": "part", "size": 300}]},
  {"name": "sum_ID02", "type": "compute", "runtime": 2.5, "parents": ["cut_ID01"],
   "files": [{"link": "input", "name": "part", "size": 0}]}]`
	splitTasks = `"specification": {
  "tasks": [{"id": "cut_ID01", "name": "cut", "outputFiles": ["part"]},
            {"id": "sum_ID02", "name": "sum", "parents": ["cut_ID01"], "inputFiles": ["part"]}],
  "files": [{"id": "part", "sizeInBytes": 300}]},
"execution": {"tasks": [{"id": "sum_ID02", "runtimeInSeconds": 2.5}, {"id": "cut_ID01", "runtimeInSeconds": 7, "machines": ["a"]}]}`
)

// outline gives each task as "name type runtime <- parent:bytes...", or else the error.
func outline(text string) string {
	w, err := wfformat.Read("f", "w", []byte(text))
	if err != nil {
		return err.Error()
	}
	var tasks []string
	for i, t := range w.Tasks {
		line := fmt.Sprintf("%s %s %g <-", t.Name, w.TaskType(i), t.RuntimeS)
		for _, e := range t.Edges {
			line += fmt.Sprintf(" %d:%g", e.From, e.Bytes)
		}
		tasks = append(tasks, line)
	}
	return strings.Join(tasks, "; ")
}

func TestTheShapeSaysWhereTheTasksAre(t *testing.T) {
	const want = "cut_ID01 cut 7 <-; sum_ID02 sum 2.5 <- 0:300"
	for _, version := range []string{"", `""`, "null", `"0.2"`, `"1.0"`, `"1.4"`, "1.4", `"1.5"`, `"1.6"`} {
		if version != "" {
			version = `"schemaVersion": ` + version + ","
		}
		for _, tasks := range []string{`"jobs": ` + flatTasks, `"tasks": ` + flatTasks, splitTasks} {
			text := "{" + version + `"workflow": {` + tasks + "}}"
			if got := outline(text); got != want || !wfformat.Detect([]byte(text)) {
				t.Errorf("%s\ngot %s", text, got)
			}
		}
	}
}

func TestTheVersionChoosesBetweenTwoShapes(t *testing.T) {
	const both = `"workflow": {"tasks": [{"name": "old"}], "specification": {"tasks": [{"id": "new"}]}}}`
	for start, want := range map[string]string{
		`{"schemaVersion": "1.4",`: "old ",
		`{"schemaVersion": "1.5",`: "new ",
		`{"schemaVersion": "2.0",`: `f: schemaVersion is "2.0"`,
		`{`:                        "f: it has tasks both inside and outside workflow.specification",
	} {
		if got := outline(start + both); !strings.HasPrefix(got, want) {
			t.Errorf("%s\n got %s\nwant %s", start, got, want)
		}
	}
}

func TestReferencesToTasks(t *testing.T) {
	split := func(tasks, executions string) string {
		return `{"workflow": {"specification": {"tasks": [` + tasks + `]}, "execution": {"tasks": [` + executions + `]}}}`
	}
	flat := func(tasks string) string { return `{"workflow": {"tasks": [` + tasks + `]}}` }
	const twins = `{"id": "1", "name": "a"}, {"id": "2", "name": "a"}`
	for _, c := range []struct{ name, text, want string }{
		{"parent by name", split(`{"id": "1", "name": "a"}, {"id": "2", "name": "b", "parents": ["a"]}`, ""), "1 a 10 <-; 2 b 10 <- 0:0"},
		{"child by name", split(`{"id": "1", "name": "a", "children": ["b"]}, {"id": "2", "name": "b"}`, ""), "1 a 10 <-; 2 b 10 <- 0:0"},
		{"one edge by name and by id", split(`{"id": "1", "name": "a"}, {"id": "2", "name": "b", "parents": ["a", "1"]}`, ""), "1 a 10 <-; 2 b 10 <- 0:0"},
		{"execution by name", split(`{"id": "1", "name": "a"}`, `{"id": "a", "runtimeInSeconds": 3}`), "1 a 3 <-"},
		{"no ids", split(`{"name": "a"}, {"name": "b", "parents": ["a"]}`, ""), "a a 10 <-; b b 10 <- 0:0"},
		{
			"an id goes before a name", split(`{"id": "1", "name": "2"}, {"id": "2", "name": "b"}, {"id": "3", "name": "c", "parents": ["2"]}`, ""),
			"1 2 10 <-; 2 b 10 <-; 3 c 10 <- 1:0",
		},
		{"flat, by id", flat(`{"id": "1", "name": "a"}, {"id": 2, "name": "b", "parents": ["1"]}`), "a a 10 <-; b b 10 <- 0:0"},
		{"flat, with names that repeat", flat(twins + `, {"id": "3", "name": "b", "parents": ["2"]}`), "1 a 10 <-; 2 a 10 <-; 3 b 10 <- 1:0"},
		{
			"ambiguous parent", split(twins+`, {"id": "3", "parents": ["a"]}`, ""),
			`f: task "3": parent "a" is ambiguous: it could be "1" or "2"; write one of those instead`,
		},
		{
			"ambiguous child", flat(twins + `, {"id": "3", "children": ["a"]}`),
			`f: task "3": child "a" is ambiguous: it could be "1" or "2"; write one of those instead`,
		},
		{
			"ambiguous execution", split(twins, `{"id": "a"}`),
			`f: /workflow/execution/tasks/0: task "a" is ambiguous: it could be "1" or "2"; write one of those instead`,
		},
		{"unknown parent", split(`{"id": "1", "parents": ["x"]}`, ""), `f: task "1": unknown parent "x"`},
		{"unknown execution", split(`{"id": "1"}`, `{"id": "x"}`), `f: /workflow/execution/tasks/0: unknown task "x"`},
		{"duplicate", split(`{"id": "1"}, {"id": "1"}`, `{"id": "2"}`), `f: task "1": duplicate id`},
		{"no tasks", flat(""), "f: it has no tasks in workflow.specification.tasks, workflow.tasks or workflow.jobs"},
	} {
		if got := outline(c.text); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestExecutionsComeInTheOrderOfTheFile(t *testing.T) {
	for tasks, want := range map[string]string{
		`"jobs": ` + flatTasks: `cut 7s on "a" reads 0; sum 2.5s on "" reads 300; `,
		splitTasks:             `sum 2.5s on "" reads 300; cut 7s on "a" reads 0; `,
	} {
		got := ""
		err := wfformat.Executions("f", []byte(`{"workflow": {`+tasks+"}}"), func(row *workflow.HistoryRow) bool {
			got += fmt.Sprintf("%s %gs on %q reads %g; ", row.Type, row.RuntimeS, row.Node, row.InputBytes)
			return true
		})
		if got != want || err != nil {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
}
