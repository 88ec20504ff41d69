package formats_test

import (
	"slices"
	"testing"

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
