package main

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

func TestAKilledGatewaysCommandsAreEndedByTheNext(t *testing.T) {
	dir := t.TempDir()
	noError(t, os.Chmod(dir, 0o777))
	// Only its first run hangs, so that a later one cannot be taken for it.
	hangOnce := func(file string) string {
		return fmt.Sprintf("if [ ! -e %s ]; then %s; sleep 600; true; fi", file, holding(file))
	}
	cluster := fmt.Sprintf(`nodes:
  - {name: gw, local: true, cores: 1, idle_watts: 1, busy_watts: 2}
  - {name: box, cores: 1, idle_watts: 1, busy_watts: 2, sleep: {after: 0.1s, wake_time: 1s, sleep_command: %q, wake_command: "true"}}`, hangOnce(dir+"/sleep"))
	noError(t, os.WriteFile(dir+"/cluster.yaml", []byte(cluster), 0o600))
	s := newSite(t, "--cluster", dir+"/cluster.yaml", "--lease", "4s")
	s.worker("box").start()
	s.submit(fmt.Sprintf("on_failure: %q\ntasks: [{name: t, where: {node: gw}, run: 'false'}]", hangOnce("$SHARED/hook")))
	files := []string{dir + "/sleep", s.path("hook")}
	for _, file := range files {
		eventually(t, file+" is written", func() bool { return readFile(file) != "" })
	}
	s.stop(syscall.SIGKILL)
	s.start()
	for _, file := range files {
		eventually(t, "the process in "+file+" has gone", func() bool { return !alive(file) })
	}
}

func TestACancelSaysWhenANodeCannotBeReached(t *testing.T) {
	s := newSite(t, "--lease", "10m")
	a := s.join("a")
	id := s.submit("tasks: [{name: t, where: {node: a}, run: '" + holding("$SHARED/pid") + "; sleep 600'}]")
	s.appears("pid")
	a.cut(true)
	_, err := try("cancel", id, "--data", s.data)
	contains(t, err, `task "t" may still be running: its node a could not be reached`)
	if task := s.ends(id, "cancelled: t cancelled 1").Tasks[0]; !task.Unreached {
		t.Errorf("its status is %+v", task)
	}
	a.cut(false)
	eventually(t, "the task is stopped", func() bool { return !alive(s.path("pid")) })
}
