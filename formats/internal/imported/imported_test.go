package imported

import (
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
)

func TestAFileOrdersTasksOnlyWhereTheFormatSaysSo(t *testing.T) {
	for _, orders := range []bool{false, true} {
		in := Workflow{FilesOrderTasks: orders, Tasks: []Task{
			{Name: "writer", Outputs: []Use{{"x", new(5.0)}}},
			{Name: "reader", Inputs: []Use{{"x", new(99.0)}}},
		}}
		w, err := in.Build()
		if err != nil {
			t.Fatal(err)
		}
		reader := w.Tasks[1]
		if slices.Equal(reader.Parents, []int{0}) != orders || (reader.InputBytes == 5) != orders {
			t.Errorf("with FilesOrderTasks %t, it has the parents %v and reads %g bytes", orders, reader.Parents, reader.InputBytes)
		}
	}
}

func TestRepeatsAreMergedAndAssumptionsListed(t *testing.T) {
	in := Workflow{Tasks: []Task{
		{Name: "a", Children: []string{"b"}, RuntimeS: new(-1.0), Cores: new(1.5), Inputs: []Use{{"own", new(1.0)}, {"own", new(1.0)}}},
		{Name: "b", Parents: []string{"a"}, Inputs: []Use{{"own", new(7.0)}}, Outputs: []Use{{Name: "unsized"}}},
	}}
	w, err := in.Build()
	if err != nil {
		t.Fatal(err)
	}
	a, b := w.Tasks[0], w.Tasks[1]
	if a.RuntimeS != 0 || a.Cores != 2 || a.InputBytes != 7 || len(b.Parents) != 1 || b.RuntimeS != workflow.DefaultRuntimeS || !b.RuntimeAssumed {
		t.Errorf("got %+v", w.Tasks)
	}
	want := []string{"negative run times: 1; each is taken as 0", "files with no size: 1; each is taken as empty"}
	if !slices.Equal(w.Assumptions, want) {
		t.Errorf("got %q, want %q", w.Assumptions, want)
	}
}

func TestANameGoesBeforeAnAliasAndASharedAliasIsRefused(t *testing.T) {
	x := NewIndex([]Task{{Name: "a", Alias: "b"}, {Name: "b", Alias: "own"}, {Name: "c", Alias: "shared"}, {Name: "d", Alias: "shared"}})
	for _, ref := range []string{"b", "own"} {
		task, err := x.Find("parent", ref)
		if task != 1 || err != nil {
			t.Errorf("%s is task %d, %v", ref, task, err)
		}
	}
	for ref, want := range map[string]string{"shared": `it could be "c" or "d"`, "z": `unknown parent "z"`} {
		if _, err := x.Find("parent", ref); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, not %q", ref, err, want)
		}
	}
}
