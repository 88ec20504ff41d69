package report

import (
	"bufio"
	"encoding/json"
	"io"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/sched"
)

// PlacementLog writes a line of JSON for each task as it ends.
type PlacementLog struct {
	out     *bufio.Writer
	encoder *json.Encoder
}

type placement struct {
	Policy     string  `json:"policy"`
	Workflow   string  `json:"workflow"`
	Task       string  `json:"task"`
	Node       string  `json:"node"`
	PlacedS    float64 `json:"placed_s"`
	StartS     float64 `json:"start_s"`
	FinishS    float64 `json:"finish_s"`
	Seed       uint64  `json:"seed"`
	Submission int     `json:"submission"` // tells apart arrivals of one workflow
}

// NewPlacementLog returns a log that writes to w. Flush it at the end.
func NewPlacementLog(w io.Writer) *PlacementLog {
	out := bufio.NewWriterSize(w, 64<<10)
	return &PlacementLog{out, json.NewEncoder(out)}
}

// Flush writes what is left, and returns the first error in writing.
func (l *PlacementLog) Flush() error { return l.out.Flush() }

func (l *PlacementLog) recorder(policy string, seed uint64, c *cluster.Cluster) func(*sched.Task, float64) {
	return func(t *sched.Task, now float64) {
		w := t.Workflow
		// The writer keeps its first error for Flush.
		_ = l.encoder.Encode(&placement{policy, w.Spec.Name, t.Spec.Name, c.Nodes[t.Node].Name, t.PlacedAt, t.StartedAt, now, seed, w.Seq})
	}
}
