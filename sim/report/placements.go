package report

import (
	"cmp"
	"encoding/csv"
	"io"
	"strconv"

	json "github.com/go-json-experiment/json/v1"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/sched"
)

// PlacementLog writes a line for each task as it ends.
type PlacementLog struct {
	write func(*placement) error
	err   error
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

// NewPlacementLog returns a log that writes JSON Lines.
func NewPlacementLog(w io.Writer) *PlacementLog {
	encoder := json.NewEncoder(w)
	return &PlacementLog{write: func(p *placement) error { return encoder.Encode(p) }}
}

// NewPlacementCSV returns one that writes CSV.
func NewPlacementCSV(w io.Writer) *PlacementLog {
	out := csv.NewWriter(struct{ io.Writer }{w}) // or it would flush a buffered w at each line
	line := func(cells ...string) error { return out.WriteAll([][]string{cells}) }
	return &PlacementLog{
		err: line("policy", "workflow", "task", "node", "placed_s", "start_s", "finish_s", "seed", "submission"),
		write: func(p *placement) error {
			return line(asText(p.Policy), asText(p.Workflow), asText(p.Task), asText(p.Node), exact(p.PlacedS), exact(p.StartS), exact(p.FinishS),
				strconv.FormatUint(p.Seed, 10), strconv.Itoa(p.Submission))
		},
	}
}

// Err returns the first error in writing.
func (l *PlacementLog) Err() error { return l.err }

func (l *PlacementLog) recorder(policy string, seed uint64, c *cluster.Cluster) func(*sched.Task, float64) {
	return func(t *sched.Task, now float64) {
		w := t.Workflow
		l.err = cmp.Or(l.err, l.write(&placement{policy, w.Spec.Name, t.Spec.Name, c.Nodes[t.Node].Name, t.PlacedAt, t.StartedAt, now, seed, w.ID}))
	}
}
