package main

import (
	"os"
	"strings"
	"testing"
)

func TestAMissingInterpreterBarsOnlyItsTasksUntilItIsInstalled(t *testing.T) {
	s := newSite(t, "--agents", freeAddresses(1)[0])
	lang := s.path("lang")
	s.join("a", "--label", "pool=agents")
	s.join("b", "--label", "pool=agents")
	s.cli("nodes", "drain", "b")
	text := `tasks: [{name: t, where: {labels: {pool: agents}}, repeatable: false, run: "#!` + lang + `\ntrue"}]`
	id := s.submit(text)
	eventually(t, "it waits", func() bool { return strings.Contains(s.cli("status", id), "a is unhealthy: it has no "+lang) })
	contains(t, s.cli("explain", id, "t"), `Now task "t" waits`, "b is drained")
	contains(t, s.cli("nodes"), "awake, unhealthy", "it has no "+lang)
	contains(t, s.http("GET", "/metrics", ""), `verge_node_unhealthy{cause="interpreter",node="a"} 1`, `verge_node_up{node="a"} 1`)
	s.ends(s.submit("tasks: [{name: other, where: {node: a}, run: 'true'}]"), "succeeded: other succeeded 1")

	noError(t, os.Symlink("/bin/sh", lang))
	s.ends(id, "succeeded: t succeeded 1")
	if unhealthy := s.node("a").Unhealthy; unhealthy != "" {
		t.Errorf("it still says: %s", unhealthy)
	}

	typo := s.ends(s.submit(`tasks: [{name: t, where: {node: local}, retries: 9, run: "#!/usr/bin/env pyhton\npass"}]`), "failed: t failed 1")
	contains(t, typo.Error, "has no pyhton")
}
