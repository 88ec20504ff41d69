// Package check tries a policy before it is put in service: on odd clusters, against the
// clock, and beside the policy that it would replace.
package check

import (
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
}

// Result is all that was found.
type Result struct {
	policies.Identity
	Trials []Trial `json:"trials"`
	// Comparison has the policy, then its rivals, if there was enough to compare them on.
	Comparison []report.Row `json:"comparison,omitempty"`
	Workload   string       `json:"workload"`
	Refusals   []string     `json:"refusals"`
}

// Conformance tries a policy on a site's cluster and, unless it serves only one size, on odd ones.
func Conformance(p *policies.Loaded, site *cluster.Cluster) *Result {
	r := &Result{Identity: p.Identity, Refusals: []string{}}
	r.try(p, "the site's", site)
	if p.Nodes != 0 {
		return r
	}
	paper := scenario.Paper().Cluster
	of := func(nodes []cluster.Node) *cluster.Cluster {
		return &cluster.Cluster{Latency: paper.Latency, Nodes: nodes}
	}
	r.try(p, "one node", of(paper.Nodes[:1]))
	for _, tier := range []cluster.Tier{cluster.Edge, cluster.Cloud} {
		r.try(p, "only the "+tier.String(), of(slices.DeleteFunc(slices.Clone(paper.Nodes), func(n cluster.Node) bool { return n.Tier != tier })))
	}
	mostlyGone := slices.Clone(paper.Nodes)
	for i := range mostlyGone {
		mostlyGone[i].Removed = i != len(mostlyGone)/2
	}
	r.try(p, "one eligible node of 24", of(mostlyGone))
	r.try(p, "1,000 nodes", of(slices.Repeat(paper.Nodes, 42)[:1000]))
	return r
}

func (r *Result) try(p *policies.Loaded, name string, c *cluster.Cluster) {
	trial := Trial{Cluster: name}
	probes, err := policies.Probes(c)
	for round := 0; round < 2 && err == nil; round++ { // the first warms it up
		start := time.Now()
		err = policies.Check(p, probes)
		trial.DecisionUs = float64(time.Since(start).Nanoseconds()) / 1e3 / float64(max(len(probes), 1))
	}
	if err != nil {
		trial.Fault, r.Refusals = err.Error(), append(r.Refusals, fmt.Sprintf("on %s: %v", name, err))
	}
	r.Trials = append(r.Trials, trial)
}

// LeastWorkflows is how many it takes to tell a regression from chance.
const LeastWorkflows = 5

// Compare simulates the policy beside its rivals, and refuses a clear regression from all of them.
func (r *Result) Compare(p *policies.Loaded, rivals []*policies.Loaded, s *scenario.Scenario) (err error) {
	if err := s.Prepare(); err != nil {
		return err
	}
	if r.Comparison, err = (&report.Comparison{Scenario: s, Seed: 1, Workers: 2}).RunLoaded(append([]*policies.Loaded{p}, rivals...)); err != nil {
		return err
	}
	var reasons []string
	for i := range rivals {
		reasons = append(reasons, regression(&r.Comparison[0], &r.Comparison[1+i]))
	}
	if !slices.Contains(reasons, "") {
		r.Refusals = append(r.Refusals, reasons[0])
	}
	return nil
}

// regression lets a policy trade: energy for deadlines or, where there are none, time for energy.
func regression(ours, theirs *report.Row) string {
	const (
		lostDeadlines, gainedDeadlines = 0.02, 0.01
		moreEnergy, lessEnergy, slower = 1.1, 0.95, 2
	)
	gain, energy := ours.HitRate()-theirs.HitRate(), ours.EnergyJ/theirs.EnergyJ
	chance := max(lostDeadlines, 1.5/float64(ours.Workflows))
	switch {
	case ours.Fallbacks > 0:
		return fmt.Sprintf("it failed on %d of %d decisions; the first time, %v", ours.Fallbacks, ours.Tasks, ours.FirstFault)
	case theirs.CompletedRate-ours.CompletedRate > chance:
		return fmt.Sprintf("it completes %.1f%% of workflows, and %s %.1f%%", 100*ours.CompletedRate, theirs.Policy, 100*theirs.CompletedRate)
	case -gain > chance:
		return fmt.Sprintf("it meets %.1f%% of deadlines, and %s %.1f%%", 100*ours.HitRate(), theirs.Policy, 100*theirs.HitRate())
	case energy > moreEnergy && gain < gainedDeadlines && (ours.DeadlineHitRate != nil || ours.MakespanMeanS*moreEnergy > theirs.MakespanMeanS):
		return fmt.Sprintf("it uses %.0f%% more energy than %s, and gains nothing for it", 100*(energy-1), theirs.Policy)
	case ours.MakespanMeanS > slower*theirs.MakespanMeanS && energy > lessEnergy && ours.DeadlineHitRate == nil:
		return fmt.Sprintf("workflows take it %.1f s against %.1f s with %s, and it saves nothing", ours.MakespanMeanS, theirs.MakespanMeanS, theirs.Policy)
	}
	return ""
}
