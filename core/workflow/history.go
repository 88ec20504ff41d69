package workflow

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/verge-runtime/verge/core/cluster"
)

// Run is all that is known of a task on a node before it starts. Predictions take
// this and nothing else, so what a run goes on to do cannot reach its own prediction.
type Run struct {
	Type       string    `json:"type"`
	Submitted  time.Time `json:"submitted,omitzero"`
	InputBytes float64   `json:"input_bytes"`
	// InputSizes, if given, splits InputBytes by input. An input has the same place in
	// every run of a type.
	InputSizes []float64 `json:"input_sizes,omitempty"`
	GuessS     float64   `json:"guess_s,omitzero"` // the workflow's own runtime, if it gives one
	Host
}

// Host is the node of a Run. What is not known of it is 0.
type Host struct {
	Node        string  `json:"node,omitempty"`
	Speed       float64 `json:"node_speed,omitzero"`
	Cores       int     `json:"node_cores,omitzero"`
	MemoryBytes float64 `json:"node_memory_bytes,omitzero"`
}

// HistoryRow is one task that succeeded, as a line of a history file.
type HistoryRow struct {
	Run
	RuntimeS    float64  `json:"runtime_s"`
	OutputBytes *float64 `json:"output_bytes,omitzero"`
	Usage       Usage    `json:"usage,omitzero"`
}

// Validate returns the first fault in the row's numbers.
func (row *HistoryRow) Validate() error {
	outputBytes := 0.0
	if row.OutputBytes != nil {
		outputBytes = *row.OutputBytes
	}
	for _, field := range [...]struct {
		name  string
		value float64
	}{
		{"runtime_s", row.RuntimeS}, {"input_bytes", row.InputBytes}, {"output_bytes", outputBytes}, {"guess_s", row.GuessS},
		{"node_speed", row.Speed}, {"node_cores", float64(row.Cores)}, {"node_memory_bytes", row.MemoryBytes},
	} {
		if !cluster.Amounts(field.value) {
			return fmt.Errorf("%s: %g is not from 0 to %g", field.name, field.value, cluster.MaxAmount)
		}
	}
	if !cluster.Amounts(row.InputSizes...) {
		return fmt.Errorf("input_sizes: each must be from 0 to %g", cluster.MaxAmount)
	}
	names := slices.Sorted(maps.Keys(row.Usage))
	for _, name := range names {
		series, first := row.Usage[name], row.Usage[names[0]]
		if len(series) != len(first) {
			return fmt.Errorf("usage: %s has %d values and %s has %d; they must have as many", names[0], len(first), name, len(series))
		}
		if slices.ContainsFunc(series, func(v float64) bool { return math.Abs(v) > cluster.MaxAmount }) {
			return fmt.Errorf("usage: %s has a value beyond %g", name, cluster.MaxAmount)
		}
	}
	return nil
}
