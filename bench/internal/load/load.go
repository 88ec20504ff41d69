// Package load makes the inputs that several measurements share.
package load

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/sim/scenario"
	"github.com/verge-runtime/verge/wasm/heuristics"
)

// PaperOn is the paper scenario with its nodes repeated, and its rate raised to match.
func PaperOn(nodes int) *scenario.Scenario {
	s := scenario.Paper()
	kinds := s.Cluster.Nodes
	s.Cluster.Nodes, s.Rate, s.Deadline = make([]cluster.Node, nodes), s.Rate*float64(nodes)/24, scenario.Deadline{FixedS: 300}
	for i := range nodes {
		s.Cluster.Nodes[i] = kinds[i*len(kinds)/nodes]
		s.Cluster.Nodes[i].Name = strconv.Itoa(i)
	}
	return s
}

// repeater asks its policy, but then turns the answer down, so that the scheduler
// observes the same task again at its next step.
type repeater struct {
	sched.Policy
	seen *observation.Observation
}

var errAgain = errors.New("again")

func (r *repeater) Place(o *observation.Observation) (int, error) {
	if r.seen = o; r.Policy == nil {
		return heuristics.EFT(o), nil
	}
	_, err := r.Policy.Place(o)
	return 0, cmp.Or(err, errAgain)
}

// Decision returns a function that observes and decides, for a task with a parent on another
// node, while the cluster is as full as the paper scenario keeps it. It returns that observation too.
func Decision(nodes int, p sched.Policy) (func(), *observation.Observation) {
	s, r := PaperOn(nodes), &repeater{}
	scheduler := sched.New(s.Cluster, r, 1)
	s.Count = 70 * nodes / 24
	for id, a := range slices.Collect(s.Arrivals(1)) {
		scheduler.Step(0, sched.Submit{ID: id, Spec: a.Workflow, DeadlineS: a.DeadlineS})
	}
	started := must.Get(scheduler.Ready(0)).Started
	scheduler.Step(0, sched.Finished{Task: started[rand.New(rand.NewPCG(1, 1)).IntN(len(started))]})
	r.Policy = p
	decide := func() {
		if _, err := scheduler.Ready(0); !errors.Is(err, errAgain) {
			panic(err)
		}
	}
	decide()
	return decide, r.seen
}

// ForkJoin returns the file of a workflow with so many tasks side by side.
func ForkJoin(width int) []byte {
	var text, names strings.Builder
	text.WriteString("tasks:\n- {name: fork, runtime: 1, outputs: {in: 1MB}}\n")
	for i := range width {
		fmt.Fprintf(&text, "- {name: t%d, after: fork, runtime: %d, outputs: {out: 1KB}}\n", i, 1+i%50)
		fmt.Fprintf(&names, "t%d,", i)
	}
	return fmt.Appendf(nil, "%s- {name: join, runtime: 1, after: [%s]}", text.String(), names.String())
}
