package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/verge-runtime/verge/runtime/api"
)

// The box is an agent that its commands stop and continue, as a suspend would.
func TestNodesReallySleepAndWake(t *testing.T) {
	dir := t.TempDir()
	command := func(name, signal string) string {
		return fmt.Sprintf("cd %s; echo %s >> said; if [ -e no-%[2]s ]; then echo no power; exit 1; fi; [ -e deaf ] || kill -%s $(cat pid)", dir, name, signal)
	}
	write := func(name, text string) { noError(t, os.WriteFile(dir+"/"+name, []byte(text), 0o600)) }
	write("cluster.yaml", fmt.Sprintf(`nodes:
  - {name: gw, local: true, cores: 1, speed: 0.001, idle_watts: 1, busy_watts: 2}
  - {name: box, cores: 4, idle_watts: 10, busy_watts: 60, sleep: {after: 0.5s, wake_time: 0.2s, sleep_command: %q, wake_command: %q}}`,
		command("sleep", "STOP"), command("wake", "CONT")))
	s := newSite(t, "--cluster", dir+"/cluster.yaml", "--lease", "4s")
	box := s.worker("box", "--heartbeat", "300ms").start()
	write("pid", fmt.Sprint(box.Process.Pid))
	said := func(word string) int { return strings.Count(readFile(dir+"/said"), word) }
	sleeps := func(more int) {
		want := said("sleep") + more
		eventually(t, "the box is put to sleep", func() bool { return said("sleep") >= want })
	}
	runsOn := func(node string) {
		t.Helper()
		// Each is of a new type, so that the first guess stands.
		w := s.ends(s.submit(fmt.Sprintf("tasks: [{name: t, type: t%d, run: 'true'}]", said("wake"))), "succeeded: t succeeded 1")
		if w.Tasks[0].Node != node {
			t.Fatalf("it ran on %s", w.Tasks[0].Node)
		}
	}
	s.becomes("box", api.Asleep)
	runsOn("box")
	s.becomes("box", api.Asleep)

	// A restart does not take silence for sleep, and wakes it all the same.
	s.stop(syscall.SIGKILL)
	s.start()
	sleeps(1)
	write("no-sleep", "")
	runsOn("box")
	sleeps(2)
	contains(t, s.cli("nodes"), "its sleep_command failed: it exited with status 1: no power")
	noError(t, os.Remove(dir+"/no-sleep"))
	eventually(t, "a later try works", func() bool { n := s.node("box"); return n.State == api.Asleep && n.Error == "" })

	// One that someone else wakes goes back to sleep.
	eventually(t, "the gateway sees that it is silent", func() bool { return strings.Count(s.log(), "node asleep") >= 3 })
	noError(t, box.Process.Signal(syscall.SIGCONT))
	sleeps(1)
	s.becomes("box", api.Asleep)
	eventually(t, "its sleep_command has ended", func() bool { return strings.Count(s.log(), "node asleep") >= 4 })

	write("deaf", "")
	before := said("sleep")
	runsOn("gw")
	contains(t, s.node("box").Error, "was not heard within")
	eventually(t, "what may have half started is stopped", func() bool { return said("sleep") > before })
}
