//go:build linux

// Command gateway measures bin/verge serve as an operator meets it. It needs Linux.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/bench/internal/rig"
	"github.com/verge-runtime/verge/policies"
)

var ctx = context.Background()

type gateway struct{ *rig.Gateway }

func start(data string, flags ...string) (*gateway, time.Duration) {
	began := time.Now()
	return &gateway{rig.Serve(data, flags...)}, time.Since(began)
}

func (g *gateway) idle(when string) {
	share := g.Process.BusyShare(20 * time.Second)
	fmt.Printf("idle %s: %s, %.4f%% of a core\n", when, g.Process.Memory(), 100*share)
}

// monitoring measures the start of some tasks, when they are sampled most often.
func (g *gateway) monitoring(tasks int) {
	share := make(chan float64)
	go func() { share <- g.Process.BusyShare(10 * time.Second) }()
	g.RunTasks(tasks, func(int) string { return "run: sleep 13 | cat" })
	fmt.Printf("monitoring %d tasks of three processes each: %.2f%% of a core\n", tasks, 100*<-share)
}

// handOver has each task of a chain print the time, which is both its start and,
// near enough, its finish. The gap includes starting a shell and date.
func (g *gateway) handOver(what, more string) {
	w, _ := g.RunTasks(300, func(i int) string {
		task := "run: date +%s%N" + more
		if i > 0 {
			task += fmt.Sprintf(", after: t%d", i-1)
		}
		return task
	})
	var gaps []time.Duration
	var last int64
	for i, t := range w.Tasks {
		at := must.Get(strconv.ParseInt(strings.TrimSpace(string(must.Get(g.Log(ctx, w.ID, t.Name, 0, 0)))), 10, 64))
		if i > 0 {
			gaps = append(gaps, time.Duration(at-last))
		}
		last = at
	}
	slices.Sort(gaps)
	fmt.Printf("finish to child's start, %s: p50 %v, p99 %v\n", what, gaps[len(gaps)/2], gaps[len(gaps)*99/100])
}

func (g *gateway) throughput(command string, tasks, parallel int) {
	var ratios, rates []float64
	for range 3 {
		_, ours := g.RunTasks(tasks, func(int) string { return "run: '" + command + "'" })
		xargs := exec.Command("xargs", "-P", strconv.Itoa(parallel), "-n", "1", "/bin/sh", "-c", command)
		xargs.Stdin = strings.NewReader(strings.Repeat("x\n", tasks))
		began := time.Now()
		must.Do(xargs.Run())
		ratios, rates = append(ratios, time.Since(began).Seconds()/ours.Seconds()), append(rates, float64(tasks)/ours.Seconds())
	}
	slices.Sort(ratios)
	slices.Sort(rates)
	fmt.Printf("%d tasks of %q, %d at once: %.0f a second, %.2f of xargs -P (medians of 3)\n", tasks, command, parallel, rates[1], ratios[1])
}

func main() {
	dir := rig.TempDir()
	defer os.RemoveAll(dir)
	data := filepath.Join(dir, "data")
	g, took := start(data)
	fmt.Println("first start to ready:", took)
	g.idle("at the start, with the ONNX policy default")
	g.handOver("with a log", "")
	g.handOver("with a log and an output", "; echo x > f, outputs: [f]")
	must.Get(g.UseShadow(ctx, must.Get(policies.Read("policies/testdata/faults/loop.wasm"))))
	g.handOver("with a log, and a shadow that never returns", "")
	fmt.Printf("  the shadow: %+v\n", must.Get(g.Policies(ctx)).Shadow)
	must.Get(g.DropShadow(ctx))
	for _, tasks := range []int{1000, 10_000} {
		g.throughput("true", tasks, runtime.NumCPU())
	}
	g.throughput("/bin/true", 1000, runtime.NumCPU())
	g.idle("after that work")
	g.Process.Stop()
	for _, policy := range []string{"default", "thrift", "thrift"} {
		g, took = start(data, "--policy", policy)
		fmt.Printf("restart to ready with %s: %v\n", policy, took)
		g.Process.Stop()
	}

	const slots = 20
	nodes := rig.Write(dir, "cluster.yaml", fmt.Sprintf("nodes: [{name: n, local: true, cores: %d, idle_watts: 1, busy_watts: 9}]", slots))
	g, _ = start(data, "--cluster", nodes, "--policy", "default")
	g.throughput("true", 3000, slots)
	g.monitoring(slots)
	g.Process.Stop()
}
