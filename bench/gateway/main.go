// Command gateway measures bin/verge serve as an operator meets it. It needs Linux.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/client"
)

var ctx = context.Background()

type gateway struct {
	*client.Client
	process *exec.Cmd
}

// start returns once a call has been answered.
func start(data string, flags ...string) (*gateway, time.Duration) {
	g := &gateway{process: exec.Command("bin/verge", append([]string{"serve", "--data", data, "--listen", "127.0.0.1:0"}, flags...)...)}
	log := bufio.NewReader(must.Get(g.process.StderrPipe()))
	began := time.Now()
	must.Do(g.process.Start())
	for !strings.Contains(must.Get(log.ReadString('\n')), "msg=ready") {
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	read := func(name string) string {
		return strings.TrimSpace(string(must.Get(os.ReadFile(filepath.Join(data, name)))))
	}
	g.Client = must.Get(client.New(read(api.AddressFile), read(api.TokenFile), ""))
	must.Get(g.Nodes(ctx))
	return g, time.Since(began)
}

func (g *gateway) stop() {
	must.Do(g.process.Process.Signal(syscall.SIGTERM))
	must.Do(g.process.Wait())
}

// run submits a workflow of tasks, each made from its index, and waits for it.
func (g *gateway) run(tasks int, task func(i int) string) (api.Workflow, time.Duration) {
	text := []byte("tasks:\n")
	for i := range tasks {
		text = fmt.Appendf(text, "- {name: t%d, runtime: 1ms, %s}\n", i, task(i))
	}
	began := time.Now()
	w := must.Get(g.Wait(ctx, must.Get(g.Submit(ctx, &client.Submission{Path: "bench.yaml", Text: text}))))
	if w.State != api.Succeeded {
		must.Do(fmt.Errorf("the workflow %s", w.State))
	}
	return w, time.Since(began)
}

// busyShare returns the share of a core that the gateway takes over the next while.
func (g *gateway) busyShare(span time.Duration) float64 {
	cpu := func() (total time.Duration) {
		for _, thread := range must.Get(procfs.AllThreads(g.process.Process.Pid)) {
			total += time.Duration(must.Get(thread.Schedstat()).RunningNanoseconds)
		}
		return total
	}
	time.Sleep(2 * time.Second)
	before := cpu()
	time.Sleep(span)
	return (cpu() - before).Seconds() / span.Seconds()
}

func (g *gateway) idle(when string) {
	share := g.busyShare(20 * time.Second)
	status := must.Get(must.Get(procfs.NewProc(g.process.Process.Pid)).NewStatus())
	fmt.Printf("idle %s: %.1f MB resident (%.1f MB not backed by files), %.4f%% of a core\n",
		when, float64(status.VmRSS)/1e6, float64(status.RssAnon)/1e6, 100*share)
}

// monitoring measures the start of some tasks, when they are sampled most often.
func (g *gateway) monitoring(tasks int) {
	share := make(chan float64)
	go func() { share <- g.busyShare(10 * time.Second) }()
	g.run(tasks, func(int) string { return "run: sleep 13 | cat" })
	fmt.Printf("monitoring %d tasks of three processes each: %.2f%% of a core\n", tasks, 100*<-share)
}

// handOver has each task of a chain print the time, which is both its start and,
// near enough, its finish. The gap includes starting a shell and date.
func (g *gateway) handOver(what, more string) {
	w, _ := g.run(300, func(i int) string {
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
		_, ours := g.run(tasks, func(int) string { return "run: '" + command + "'" })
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
	dir := must.Get(os.MkdirTemp("/var/tmp", "verge-bench-"))
	defer os.RemoveAll(dir)
	must.Do(os.Chmod(dir, 0o711))
	data := filepath.Join(dir, "data")
	g, took := start(data)
	fmt.Println("first start to ready:", took)
	g.idle("at the start, with the ONNX policy default")
	g.handOver("with a log", "")
	g.handOver("with a log and an output", "; echo x > f, outputs: [f]")
	for _, tasks := range []int{1000, 10_000} {
		g.throughput("true", tasks, runtime.NumCPU())
	}
	g.throughput("/bin/true", 1000, runtime.NumCPU())
	g.idle("after that work")
	g.stop()
	for _, policy := range []string{"default", "thrift", "thrift"} {
		g, took = start(data, "--policy", policy)
		fmt.Printf("restart to ready with %s: %v\n", policy, took)
		g.stop()
	}

	const slots = 20
	nodes := filepath.Join(dir, "cluster.yaml")
	must.Do(os.WriteFile(nodes, fmt.Appendf(nil, "nodes: [{name: n, local: true, cores: %d, idle_watts: 1, busy_watts: 9}]", slots), 0o644))
	g, _ = start(data, "--cluster", nodes, "--policy", "default")
	g.throughput("true", 3000, slots)
	g.monitoring(slots)
	g.stop()
}
