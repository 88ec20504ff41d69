package main

import (
	"strings"
	"testing"
)

func TestLongScriptsRunAndLongVariablesAreRefused(t *testing.T) {
	r := serve(t, "--policy", "eft")
	long := strings.Repeat("x", 140_000)
	id := r.submit("tasks: [{name: a, run: 'echo " + long + " | wc -c; false; echo reached'}]")
	r.ends(id, "failed: a failed 1")
	if log := r.cli("logs", id, "a"); strings.TrimSpace(log) != "140001" {
		t.Errorf("it printed %.100q", log)
	}
	_, err := r.Submit(t.Context(), r.submission("tasks: [{name: a, run: 'true', env: {HALF: "+long[70_000:]+", WHOLE: $HALF$HALF}}]"))
	contains(t, err, `task "a": the variable WHOLE is longer`)
}

func TestResultsThatAreAlsoReadComeHomeFromAgents(t *testing.T) {
	s := newSite(t)
	s.join("a")
	s.join("b")
	id := s.submit(`tasks:
  - {name: render, where: {node: a}, run: echo 1 > p1.png; echo 2 > p2.png, outputs: ["*.png"]}
  - {name: notify, where: {node: b}, after: render, run: cat p1.png p2.png}`)
	s.ends(id, "succeeded: render succeeded 1, notify succeeded 1")
	contains(t, s.output(id, "p1.png")+s.output(id, "p2.png")+s.cli("logs", id, "notify"), "121\n2\n")
}

func TestCountersStartAtZero(t *testing.T) {
	r := serve(t, "--policy", "eft")
	contains(t, r.http("GET", "/metrics", ""),
		`verge_workflows_ended_total{state="failed"} 0`, `verge_attempts_total{state="failed"} 0`, `verge_deadlines_total{met="false"} 0`)
}
