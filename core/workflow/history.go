package workflow

import "time"

// HistoryRow is one finished task, as a line of a history file.
type HistoryRow struct {
	Type       string    `json:"type"`
	Node       string    `json:"node,omitempty"`
	Submitted  time.Time `json:"submitted,omitzero"`
	InputBytes float64   `json:"input_bytes"`
	RuntimeS   float64   `json:"runtime_s"`
}
