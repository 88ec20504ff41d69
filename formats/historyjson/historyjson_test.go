package historyjson

import (
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
)

func TestReadCountsBlankLinesAndStopsWhenAsked(t *testing.T) {
	const text = `{"type": "a", "runtime_s": 0, "node_cores": 4.0, "unknown": 1}` + "\r\n\n" + `{"type": "b", "runtime_s": 2}` + "\n" + `{"type": "c"}`
	var types []string
	err := Read("h.jsonl", strings.NewReader(text), func(row *workflow.HistoryRow) bool {
		types = append(types, row.Type)
		return true
	})
	if !slices.Equal(types, []string{"a", "b"}) || err == nil || err.Error() != "h.jsonl:4: a row needs type and runtime_s" {
		t.Errorf("got %q, %v", types, err)
	}
	if err := Read("h.jsonl", strings.NewReader(text), func(*workflow.HistoryRow) bool { return false }); err != nil {
		t.Errorf("it read on, to %v", err)
	}
	if !Detect([]byte(text)) || Detect([]byte(`{"name": "a workflow"}`)) {
		t.Error("it does not tell a history from other JSON")
	}
}
