package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
)

func (r *rig) history() map[string][]*workflow.HistoryRow {
	rows := map[string][]*workflow.HistoryRow{}
	for row, err := range formats.ReadHistories(r.write("history.jsonl", r.cli("history"))) {
		rows[row.Type] = append(rows[row.Type], must(row, err))
	}
	return rows
}

func TestTheMonitorSeesTheWholeTree(t *testing.T) {
	r := serve(t, "--monitor-interval", "10ms")
	r.ends(r.submit(`tasks:
  - {name: short, type: short, run: head -c 3000000 /dev/zero | cat > out, outputs: [out]}
  - {name: orphan, type: orphan, run: "(head -c 5000000 /dev/zero > /dev/null && echo > done &); until [ -e done ]; do sleep 0.1; done; sleep 0.2"}
  - {name: long, type: long, run: "sleep 2 & setsid sleep 2 & awk 'BEGIN {for (i = 0; i < 1e6; i++) a[i] = i; system(\"sleep 1\")}'; wait"}
  - {name: fails, type: fails, run: exit 1}`), "failed: short succeeded 1, orphan succeeded 1, long succeeded 1, fails failed 1")
	rows := r.history()
	short, orphan, long := rows["short"][0], rows["orphan"][0].Usage, rows["long"][0].Usage
	if got := slices.Max(short.Usage["wchar"]); got != 6e6 || *short.OutputBytes != 3e6 {
		t.Errorf("the short task wrote %g bytes, and its outputs hold %g", got, *short.OutputBytes)
	}
	if got := slices.Max(orphan["wchar"]); got != 5e6+1 {
		t.Errorf("the orphan wrote %g bytes", got)
	}
	if samples := len(long["t_s"]); len(long) != 16 || samples < 8 || samples > 32 ||
		slices.Max(long["procs"]) < 5 || slices.Max(long["rss_mb"]) < 15 || slices.Max(long["utime_s"]) == 0 || !slices.IsSorted(long["rchar"]) {
		t.Errorf("the long task's usage: %v", long)
	}
	if rows["fails"] != nil {
		t.Error("a failure is in the history")
	}
}

func TestTheGatewayLearnsAndKeepsWhatItLearned(t *testing.T) {
	r := serve(t)
	run := func(command string) (estimateS, runtimeS float64) {
		task := r.wait(r.submit(fmt.Sprintf("tasks: [{name: a, runtime: 1h, run: %s}]", command))).Tasks[0]
		return task.EstimateS, task.RuntimeS
	}
	run("exit 1")
	guess, first := run("sleep 0.2")
	if guess != 3600 {
		t.Errorf("the first estimate is %g s", guess)
	}
	for _, sig := range []syscall.Signal{0, syscall.SIGKILL, syscall.SIGTERM} {
		if sig != 0 {
			r.stop(sig)
			r.start()
		}
		if got, _ := run("exit 1"); math.Abs(got-first) > 1e-4 {
			t.Errorf("after signal %d: the estimate is %g s, and the one success took %g", sig, got, first)
		}
	}

	trained := filepath.Join(t.TempDir(), "estimator")
	verge(t, "estimator", "train", r.write("h.jsonl", r.cli("history")), "--out", trained)
	contains(t, r.cli("estimator", "use", trained), "models of 1 types")
	active := must(r.Estimator(t.Context()))
	if got, _ := run("sleep 0.2"); got > 2*first || got < first/2 {
		t.Errorf("with the LSTM, the estimate is %g s", got)
	}

	contains(t, r.http("PUT", "/v1/estimator", "not an archive"), "422", "zip")
	model := must(filepath.Glob(filepath.Join(trained, "*.onnx")))[0]
	if err := os.Truncate(model, 100); err != nil {
		t.Fatal(err)
	}
	_, err := try("estimator", "use", trained, "--data", r.data)
	contains(t, err, "does not match its hash")
	r.stop(syscall.SIGKILL)
	if r.start(); must(r.Estimator(t.Context())) != active || strings.Contains(r.log(), "going on without") {
		t.Error("the trained estimator did not survive")
	}
	contains(t, r.cli("estimator", "use", "example"), "models of 5 types")
	contains(t, must(r.DropEstimator(t.Context())), "{ 0}")
}

func TestStatusAndExplainShowLearnedMemoryAfterACrash(t *testing.T) {
	r := serve(t, "--monitor-interval", "10ms")
	const large = `tasks: [{name: a, run: "awk 'BEGIN {for (i = 0; i < 5e5; i++) a[i] = i; system(\"sleep 0.2\")}'"}]`
	first := r.wait(r.submit(large)).Tasks[0].Reserved
	r.stop(syscall.SIGKILL)
	r.start()
	id := r.submit(large)
	second := r.wait(id).Tasks[0].Reserved
	if first.MemoryBytes != 0 || !second.MemoryLearned || second.MemoryBytes < 5e6 {
		t.Errorf("the first run reserved %+v, and the second %+v", first, second)
	}
	contains(t, r.cli("status", id), "MB (learned)")
	contains(t, r.cli("explain", id), "Reserved: ")
	contains(t, verge(t, "estimator", "eval", r.write("h.jsonl", r.cli("history"))), "RESERVED / PEAK")
}
