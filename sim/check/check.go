// Package check tries a policy before it is put in service: on odd clusters, against the
// clock, and beside the policy that it would replace. A gateway and verge policy check both use it.
package check

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/sim/report"
	"github.com/verge-runtime/verge/sim/scenario"
)

// Trial is the outcome on one cluster.
type Trial struct {
	Cluster    string  `json:"cluster"`
	DecisionUs float64 `json:"decision_us"`
	Fault      string  `json:"fault,omitempty"`
	// TooSlow says that Fault is only the time that decisions took on this machine.
	TooSlow bool `json:"-"`
}

// Refusal is the sentence for a trial that has a Fault.
func (t *Trial) Refusal() string { return fmt.Sprintf("on %s: %s", t.Cluster, t.Fault) }

// Result is all that was found.
type Result struct {
	policies.Identity
	Trials []Trial `json:"trials"`
	// Comparison has the policy, then its rivals, if there was enough to compare them on.
	Comparison []report.Row `json:"comparison,omitempty"`
	Workload   string       `json:"workload"`
	Refusals   []string     `json:"refusals"`
}

// Conformance tries a policy on a site's cluster, and then on the odd ones.
func Conformance(p *policies.Loaded, site *cluster.Cluster) *Result {
	r := &Result{Identity: p.Identity, Refusals: []string{}}
	r.Trials = append([]Trial{try(p, "the site's", site)}, OddClusters(p)...)
	for _, trial := range r.Trials {
		if trial.Fault != "" {
			r.Refusals = append(r.Refusals, trial.Refusal())
		}
	}
	return r
}

// OddClusters tries a policy on clusters that a site may turn into, unless it serves only one size.
func OddClusters(p *policies.Loaded) []Trial {
	if p.Nodes != 0 {
		return nil
	}
	paper := scenario.Paper().Cluster
	on := func(name string, nodes []cluster.Node) Trial {
		return try(p, name, &cluster.Cluster{Latency: paper.Latency, Nodes: nodes})
	}
	only := func(tier cluster.Tier) []cluster.Node {
		return slices.DeleteFunc(slices.Clone(paper.Nodes), func(n cluster.Node) bool { return n.Tier != tier })
	}
	mostlyGone := slices.Clone(paper.Nodes)
	for i := range mostlyGone {
		mostlyGone[i].Removed = i != len(mostlyGone)/2
	}
	return []Trial{
		on("one node", paper.Nodes[:1]),
		on("only the edge", only(cluster.Edge)),
		on("only the cloud", only(cluster.Cloud)),
		on("one eligible node of 24", mostlyGone),
		on("1,000 nodes", slices.Repeat(paper.Nodes, 42)[:1000]),
	}
}

func try(p *policies.Loaded, name string, c *cluster.Cluster) Trial {
	trial := Trial{Cluster: name}
	probes, err := policies.Probes(c)
	for round := 0; round < 2 && err == nil; round++ { // the first warms it up
		start := time.Now()
		err = policies.Check(p, probes)
		trial.DecisionUs = float64(time.Since(start).Nanoseconds()) / 1e3 / float64(max(len(probes), 1))
	}
	if err != nil {
		trial.Fault = err.Error()
		trial.TooSlow = errors.Is(err, policies.ErrTooSlow)
	}
	return trial
}
