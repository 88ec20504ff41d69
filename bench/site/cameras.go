//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/bench/internal/rig"
)

// cameraRuns counts what the gateway writes for the example's pipeline, with every task on an agent.
// Tasks end at random times, so that few records share a commit, and detections fill their series.
func cameraRuns(dir string) {
	const warmUp, runs = 3, 120 // enough for a checkpoint of the database and one of the estimator
	must.Do(os.CopyFS(dir, os.DirFS("examples/cameras")))
	edit := func(name, old, with string) string {
		return rig.Write(dir, name, strings.Replace(string(must.Get(os.ReadFile(filepath.Join(dir, name)))), old, with, 1))
	}
	for name, longest := range map[string]string{"grab.sh": "0.3", "detect.sh": "0.6"} {
		edit(name, "\n", "\nsleep $(od -An -tu1 -N 1 /dev/urandom | awk '{print "+longest+" * (0.5 + $1 / 512)}')\n")
	}
	data := filepath.Join(dir, "data")
	g := rig.Serve(data, "--cluster", edit("cluster.yaml", "local: true, ", ""))
	defer g.Process.Stop()
	token := must.Get(g.JoinToken(ctx, time.Hour)).Token
	for _, name := range []string{"door", "yard", "gate", "shed"} {
		defer join(dir, token, name, "--monitor-interval", "20ms").Stop()
	}
	g.AwaitNodes(4)
	must.Do(exec.Command("bin/verge", "schedule", "apply", edit("cameras.yaml", `"* * * * *"`, `"@every 2s"`), "--data", data).Run())
	writtenAfter := func(count int) (written uint64, published []string) {
		for ; len(published) < count; time.Sleep(300 * time.Millisecond) {
			published = must.Get(filepath.Glob(data + "/published/detections/*/hits.txt"))
		}
		return must.Get(g.Process.Proc().IO()).WriteBytes, published
	}
	before, _ := writtenAfter(warmUp)
	after, published := writtenAfter(warmUp + runs)
	fmt.Printf("a camera run publishes %d bytes, and the gateway writes %d\n", must.Get(os.Stat(published[0])).Size(), (after-before)/runs)
}
