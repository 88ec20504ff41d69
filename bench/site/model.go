//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/bench/internal/rig"
	"github.com/verge-runtime/verge/internal/link"
)

const (
	uplinkBps = 50e6 / 8
	cluster   = `uplink: 50Mbit/s
latency: {edge_cloud: 1ms}
nodes:
  - {name: gw, local: true, cores: 1, speed: 1, idle_watts: 3, busy_watts: 6}
  - {name: pi, cores: 4, speed: 1, idle_watts: 3, busy_watts: 10}
  - {name: vm, count: 2, tier: cloud, direct: false, cores: 4, speed: 1, idle_watts: 12, busy_watts: 40}`
)

// workload is chains and fork-joins that may run anywhere, and fan-outs that must cross the
// uplink. Tasks sleep, so that nodes which share one machine do not slow each other.
func workload() (texts []string, arrivalsS []float64) {
	rng, atS := rand.New(rand.NewPCG(1, 1)), 0.0
	for i := range 100 {
		var text strings.Builder
		task := func(name, more string, bytes int) {
			runS := 0.5 + float64(rng.IntN(1500))/1000
			fmt.Fprintf(&text, "- {name: %s, runtime: %.3f, run: sleep %.3[2]f; head -c %d /dev/zero > %[1]s, outputs: {%[1]s: %[3]d}, %s}\n", name, runS, bytes, more)
		}
		fmt.Fprintf(&text, "name: w%d\narrival: %.3f\ntasks:\n", i, atS)
		switch kind := rng.IntN(5); kind {
		case 0:
			task("split", "where: {node: pi}", 5e6+rng.IntN(3e6))
			for _, name := range []string{"a", "b", "c", "d"} {
				task(name, fmt.Sprintf("after: split, where: {node: vm-%d}", 1+name[0]%2), 5e5)
			}
			task("merge", "after: [a, b, c, d], where: {tier: edge}", 1e4)
		case 1, 2:
			task("first", "", 3e5)
			task("second", "after: first", 1e5)
			task("third", "after: second", 1e3)
		default:
			task("fork", "", 1e6)
			for _, name := range []string{"a", "b", "c"} {
				task(name, "after: fork", 2e4)
			}
			task("join", "after: [a, b, c]", 1e3)
		}
		texts, arrivalsS, atS = append(texts, text.String()), append(arrivalsS, atS), atS+rng.ExpFloat64()
	}
	return texts, arrivalsS
}

func againstTheModel(dir string) {
	nodes := rig.Write(dir, "cluster.yaml", cluster)
	texts, arrivalsS := workload()
	var simulated struct {
		Results []struct {
			MakespanS float64 `json:"makespan_mean_s"`
		}
	}
	must.Do(json.Unmarshal(must.Get(exec.Command("bin/verge", "sim", rig.Write(dir, "all.yaml", strings.Join(texts, "---\n")),
		"--cluster", nodes, "--policy", "eft", "--json").Output()), &simulated))

	g := rig.Serve(filepath.Join(dir, "data"), "--cluster", nodes, "--policy", "eft")
	defer g.Process.Stop()
	token := must.Get(g.JoinToken(ctx, time.Hour))
	uplink := must.Get(link.To(token.Addresses[0], uplinkBps)) // only the way to the gateway is throttled, so the VMs take no other
	defer join(dir, token.Token, "pi").Stop()
	for _, name := range []string{"vm-1", "vm-2"} {
		defer join(dir, token.Token, name, "--gateway", uplink.Addr().String()).Stop()
	}
	g.AwaitNodes(4)
	var running sync.WaitGroup
	makespansS, began := make([]float64, len(texts)), time.Now()
	for i, text := range texts {
		time.Sleep(time.Duration(arrivalsS[i]*float64(time.Second)) - time.Since(began))
		running.Go(func() {
			w := g.Run(text)
			makespansS[i] = w.EndedAt.Sub(w.SubmittedAt).Seconds()
		})
	}
	running.Wait()
	realS, modelS := 0.0, simulated.Results[0].MakespanS
	for _, s := range makespansS {
		realS += s / float64(len(texts))
	}
	fmt.Printf("mean makespan of %d workflows, with %.0f MB over the uplink: %.2f s, and %.2f s simulated (%+.1f%%)\n",
		len(texts), float64(uplink.Bytes.Load())/1e6, realS, modelS, 100*(modelS/realS-1))
}
