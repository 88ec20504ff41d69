// Command unseen measures a policy against eft and thrift on cases that it was not
// trained on, and on the paper scenario at several rates and with noisy run times.
package main

import (
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/sim/report"
	"github.com/verge-runtime/verge/sim/scenario"
)

var (
	policy    = flag.String("policy", policies.Default, "the policy to measure")
	seeds     = flag.Int("seeds", 10, "seeds of arrivals for each case")
	first     = flag.Uint64("first", 1, "seed of the first generated cluster, and of the first arrivals")
	clusters  = flag.Int("clusters", 50, "number of generated clusters")
	instances = flag.String("instances", "", "folder of WfFormat instances, such as those of wfcommons/WfInstances")
	verbose   = flag.Bool("v", false, "print every case")
)

func main() {
	flag.Parse()
	var loaded []*policies.Loaded
	for _, name := range []string{*policy, "eft", "thrift"} {
		loaded = append(loaded, must.Get(must.Get(policies.Read(name)).Load(policies.UserCacheDir())))
	}
	measure := func(s *scenario.Scenario, noise float64) outcome {
		must.Do(s.Prepare())
		c := report.Comparison{Scenario: s, Seed: *first, Seeds: *seeds, Noise: noise, Workers: runtime.GOMAXPROCS(0)}
		rows := must.Get(c.RunLoaded(loaded))
		return outcome{fmt.Sprintf("%s, %d nodes", s.Name, len(s.Cluster.Nodes)), rows[0], rows[1], rows[2]}
	}

	for _, noise := range []float64{0, 0.3} {
		for _, rate := range []float64{0.03, 0.1, 0.3, 1} {
			s := scenario.Paper()
			s.Name, s.Rate = fmt.Sprintf("paper at %g/s, noise %g", rate, noise), rate
			fmt.Println(measure(s, noise))
		}
	}
	site := measure(scenario.Site(), 0)
	fmt.Println(site)

	var generated, real []outcome
	for i := range *clusters {
		generated = append(generated, measure(scenario.Generated(*first+uint64(i), scenario.MaxGeneratedNodes), 0))
	}
	if *instances != "" {
		for _, file := range must.Get(filepath.Glob(filepath.Join(*instances, "*.json"))) {
			s := scenario.Of(strings.TrimSuffix(filepath.Base(file), ".json"), scenario.Paper().Cluster, must.Get(formats.ReadWorkflows(file)))
			s.Count, s.Deadline.Auto = 30, true
			real = append(real, measure(s, 0))
		}
	}
	fmt.Println()
	summarise("site", []outcome{site})
	summarise("generated clusters", generated)
	summarise("WfFormat instances", real)
}

type outcome struct {
	name              string
	ours, eft, thrift report.Row
}

func (o outcome) String() string {
	return fmt.Sprintf("%-48s %6.3f × floor; energy %+6.1f%% on eft, %+6.1f%% on thrift; met %5.1f%% (eft %5.1f%%, thrift %5.1f%%)",
		o.name, o.ours.OverFloor(), 100*(o.ours.EnergyJ/o.eft.EnergyJ-1), 100*(o.ours.EnergyJ/o.thrift.EnergyJ-1),
		100**o.ours.DeadlineHitRate, 100**o.eft.DeadlineHitRate, 100**o.thrift.DeadlineHitRate)
}

func summarise(group string, outcomes []outcome) {
	if len(outcomes) == 0 {
		return
	}
	var onEFT, onThrift, onBetter, onFloor float64
	kept := 0
	for _, o := range outcomes {
		if *verbose {
			fmt.Println(" ", o)
		}
		onEFT += math.Log(o.ours.EnergyJ / o.eft.EnergyJ)
		onThrift += math.Log(o.ours.EnergyJ / o.thrift.EnergyJ)
		onBetter += math.Log(o.ours.EnergyJ / min(o.eft.EnergyJ, o.thrift.EnergyJ))
		onFloor += math.Log(o.ours.OverFloor())
		if *o.ours.DeadlineHitRate >= *o.eft.DeadlineHitRate-0.01-1e-9 {
			kept++
		}
	}
	change := func(sum float64) float64 { return 100 * (math.Exp(sum/float64(len(outcomes))) - 1) }
	fmt.Printf("%s: within a point of eft's deadlines in %d of %d; geometric-mean energy %+.1f%% on eft, %+.1f%% on thrift, "+
		"%+.1f%% on the better in each case, %+.1f%% on the floor\n",
		group, kept, len(outcomes), change(onEFT), change(onThrift), change(onBetter), change(onFloor))
}
