//go:build linux

// Command site measures a gateway with agents, and checks the simulator against them.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/bench/internal/rig"
	"github.com/verge-runtime/verge/runtime/agent"
)

var ctx = context.Background()

func main() {
	for name, part := range map[string]func(dir string){"direct": againstCurl, "three": threeAgents, "many": manyAgents, "model": againstTheModel, "cameras": cameraRuns} {
		if len(os.Args) == 1 || slices.Contains(os.Args, name) {
			dir := rig.TempDir()
			part(dir)
			must.Do(os.RemoveAll(dir))
		}
	}
}

func join(dir, token, name string, flags ...string) rig.Process {
	return rig.Start("connected", append([]string{"agent", "--data", filepath.Join(dir, name), "--join", token, "--name", name, "--peers", "127.0.0.1:0"}, flags...)...)
}

func threeAgents(dir string) {
	g := rig.Serve(filepath.Join(dir, "data"))
	defer g.Process.Stop()
	token, all := must.Get(g.JoinToken(ctx, time.Hour)).Token, map[string]rig.Process{"gateway": g.Process}
	for _, name := range []string{"a", "b", "c"} {
		all[name] = join(dir, token, name)
		defer all[name].Stop()
	}
	g.AwaitNodes(4)
	for _, name := range []string{"gateway", "a"} {
		share := all[name].BusyShare(10 * time.Second)
		fmt.Printf("idle %s: %s, %.2f%% of a core\n", name, all[name].Memory(), 100*share)
	}
	written := must.Get(g.Process.Proc().IO()).WriteBytes
	time.Sleep(5 * time.Second)
	fmt.Println("bytes that the idle gateway wrote in 5 s:", must.Get(g.Process.Proc().IO()).WriteBytes-written)

	const hops = 200
	_, took := g.RunTasks(hops, func(i int) string {
		task := fmt.Sprintf("run: echo x > f, outputs: [f], where: {node: %c}", 'a'+i%2)
		if i > 0 {
			task += fmt.Sprintf(", after: t%d", i-1)
		}
		return task
	})
	fmt.Println("a chain that passes a small file between two agents, for each task:", took/hops)
	w := g.Run(`tasks:
  - {name: a, where: {node: a}, run: head -c 1000000000 /dev/urandom > f, outputs: [f]}
  - {name: b, where: {node: b}, after: a, run: "true", outputs: [f]}
  - {name: c, where: {node: c}, after: b, inputs: [f], run: test $(wc -c < f) = 1000000000}`)
	fmt.Println("1 GB, from one task's start to the next one's:", w.Tasks[2].StartedAt.Sub(w.Tasks[1].StartedAt))
	for name, p := range all {
		fmt.Printf("  then %s: %s\n", name, p.Memory())
	}
}

func manyAgents(dir string) {
	const count = 500
	g := rig.Serve(filepath.Join(dir, "data"))
	defer g.Process.Stop()
	token, began := must.Get(g.JoinToken(ctx, time.Hour)).Token, time.Now()
	running, stop := context.WithCancel(ctx)
	var agents sync.WaitGroup
	defer agents.Wait()
	defer stop()
	for i := range count {
		c := agent.Defaults()
		c.NoSandbox = true // they stand for separate boxes, and would each hide the folders of all the rest
		c.Name, c.Join = "n"+strconv.Itoa(i), token
		c.Peers = "127.0.0.1:0"
		c.DataDir = filepath.Join(dir, c.Name)
		agents.Go(func() { must.Do(agent.Run(running, c)) })
	}
	g.AwaitNodes(count + 1)
	fmt.Printf("%d agents joined in %v\n", count, time.Since(began))
	_, took := g.RunTasks(count+1, func(i int) string {
		if i == count {
			return "run: head -c 200000 /dev/urandom > f, outputs: [f], where: {node: local}"
		}
		return fmt.Sprintf("run: cksum f > g, outputs: [g], after: t%d, where: {node: n%d}", count, i)
	})
	fmt.Println("  a task on each, with a 200 kB input:", took)
	share := g.Process.BusyShare(30 * time.Second)
	fmt.Printf("  then the gateway: %s, %.1f%% of a core\n", g.Process.Memory(), 100*share)
}
