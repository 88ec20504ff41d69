package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// rot changes each stored file that begins with some text, and returns how many there are.
func rot(t *testing.T, data, text string) (count int) {
	noError(t, filepath.WalkDir(filepath.Join(data, "state"), func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() || !strings.HasPrefix(readFile(path), text) {
			return nil //nolint:nilerr // the gateway is at work in the folder
		}
		count++
		f := must(os.OpenFile(path, os.O_WRONLY, 0))
		must(f.WriteAt([]byte("X"), 0))
		return f.Close()
	}))
	return count
}

func TestWhatHasRottedIsFetchedOrMadeAgain(t *testing.T) {
	s := newSite(t, "--agents", freeAddresses(1)[0])
	a := s.join("a")
	s.write("model", "model"+strings.Repeat(".", 2<<20))
	path := s.write("w.yaml", `env: {SHARED: `+s.shared+`}
files: [model]
tasks:
  - {name: make, where: {node: a}, run: head -c 5 model > made; echo made >> made, outputs: [made]}
  - {name: gate, after: make, where: {node: a}, inputs: [], run: "echo x > $SHARED/$VERGE_WORKFLOW_ID; `+until("$VERGE_WORKFLOW_ID.go")+`"}
  - {name: use, after: [make, gate], where: {node: local}, inputs: [made, model], run: (head -c 5 model; cat made) > result, outputs: [result]}`)
	run := func(meanwhile func(), want string) string {
		t.Helper()
		id := strings.TrimSpace(s.cli("submit", path))
		s.appears(id)
		meanwhile()
		s.write(id+".go", "")
		s.ends(id, want)
		return id
	}
	rotsOnce := func(data, text string) {
		t.Helper()
		if count := rot(t, data, text); count != 1 {
			t.Fatalf("%s has %d files with %q", data, count, text)
		}
	}
	const straight = "succeeded: make succeeded 1, gate succeeded 1, use succeeded 1"

	// The only copy of an output is made again, and the agent's model is fetched again for that.
	id := run(func() {
		rotsOnce(a.data, "modelmade")
		rotsOnce(a.data, "model.")
	}, "succeeded: make succeeded 2, gate succeeded 2, use succeeded 1")
	contains(t, s.output(id, "result"), "modelmodelmade")

	// The gateway's model comes back from the agent's cache.
	id = run(func() { rotsOnce(s.data, "model.") }, straight)
	contains(t, s.output(id, "result"), "modelmodelmade")

	// With no sound copy anywhere the task fails, and says what to do.
	id = run(func() {
		rotsOnce(s.data, "model.")
		rotsOnce(a.data, "model.")
	}, "failed: make succeeded 1, gate succeeded 1, use failed 0")
	contains(t, s.cli("status", id), `its input "model" is damaged`, "submit or apply")

	id = run(func() {}, straight)
	rotsOnce(s.data, "modelmodelmade")
	_, err := try("fetch", id, "--out", t.TempDir(), "--data", s.data)
	contains(t, err, "damaged", "result")
}

func TestATaskThatChangesALargeInputSpoilsNobodyElses(t *testing.T) {
	r := wide(t, "--policy", "eft")
	shell(t, "cd "+r.shared+"; seq 400000 > model; mkdir env; cd env; seq 300 | xargs touch; seq 400000 | tac > 1")
	const check = `test "$(cksum < model)" = "$(seq 400000 | cksum)"; test "$(ls env | wc -l)" -eq 300; test "$(head -1 env/1)" = 400000`
	path := r.write("w.yaml", `files: [model, env]
tasks:
  - {name: append, run: echo more >> model; echo more >> env/2, outputs: [model, env]}
  - {name: replace, run: sed -i s/1/2/ model env/1; chmod 0 env/3}
  - {name: pack, run: gzip model env/1; mv env moved}
  - {name: remove, run: rm -r model env}
  - {name: check, after: [replace, pack, remove], inputs: [model, env], run: '`+check+`'}`)
	for range 2 {
		id := strings.TrimSpace(r.cli("submit", path))
		r.ends(id, "succeeded: append succeeded 1, replace succeeded 1, pack succeeded 1, remove succeeded 1, check succeeded 1")
		if model := r.output(id, "model"); !strings.HasPrefix(model, "1\n2\n") || !strings.HasSuffix(model, "400000\nmore") {
			t.Errorf("the changed model has %d bytes", len(model))
		}
		contains(t, r.output(id, "env/2")+r.output(id, "env/1")[:6], "more400000")
	}
}

func TestAPublishedFolderCrossesAsItsNewEntriesOnly(t *testing.T) {
	s := newSite(t, "--agents", freeAddresses(1)[0])
	a := s.join("a")
	for entries := 1; entries <= 3; entries++ {
		s.ends(s.submit("publish: clips\ntasks: [{name: t, where: {node: local}, run: head -c 1000000 /dev/urandom > clip, outputs: [clip]}]"), "succeeded: t succeeded 1")
		before := a.traffic()
		id := s.submit("reads: [clips]\ntasks: [{name: t, where: {node: a}, run: cat clips/*/clip | wc -c}]")
		s.ends(id, "succeeded: t succeeded 1")
		contains(t, s.cli("logs", id, "t"), fmt.Sprint(entries, "000000"))
		if sent := a.traffic() - before; sent/1e6 != 1 {
			t.Errorf("with %d entries, %d bytes crossed", entries, sent)
		}
	}
}

// Each start is killed a little later than the last, until one has got through.
func TestKillsDuringAnUpgradeHarmNothing(t *testing.T) {
	t.Parallel()
	r := releasedGateway(t)
	for delay := time.Duration(0); !strings.Contains(r.log(), "msg=ready"); delay = delay*5/4 + 500*time.Microsecond {
		lines := strings.Count(r.log(), "trained estimator active")
		r.launch()
		eventually(t, "the upgrade is about to begin", func() bool { return strings.Count(r.log(), "trained estimator active") > lines })
		time.Sleep(delay)
		r.stop(syscall.SIGKILL)
	}
	r.start()
	contains(t, r.output(r.named("publisher")[0], "word"), "early")
	earlierRuns := len(r.named("reader"))
	r.cli("schedule", "resume", "reader")
	eventually(t, "the schedule has run", func() bool { return len(r.named("reader")) > earlierRuns })
	run := r.ends(r.named("reader")[earlierRuns], "succeeded: read succeeded 1")
	contains(t, r.cli("logs", run.ID, "read"), "its own file\nunread\n")
	for _, pattern := range []string{"files/*/own.*", "files/*/out.*", "schedules"} {
		if left := must(filepath.Glob(filepath.Join(r.data, "state", pattern))); left != nil {
			t.Errorf("%q are left", left)
		}
	}
}
