package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/verge-runtime/verge/runtime/api"
)

// unpackReleased keeps the files' times, by which published entries are dated.
func unpackReleased(t *testing.T, archive, dir string) {
	noError(t, os.MkdirAll(dir, 0o700))
	shell(t, "tar -xzf testdata/released/"+archive+" --no-same-owner -C "+dir)
}

// The archive is the data folder of a released gateway that ran the workflow done, was
// given two policies, and was stopped during the second task of the workflow unfinished.
func TestAReleasedFolderOfSchema1OpensWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	unpackReleased(t, "schema-1.tar.gz", r.data)
	list := must(r.start().List(t.Context(), 10)).Workflows
	unfinished, done := list[0].ID, list[1].ID
	r.ends(unfinished, "succeeded: a succeeded 1, b succeeded 2")
	r.cli("fetch", unfinished, "--out", r.shared)
	r.cli("fetch", done, "--out", r.shared)
	contains(t, readFile(r.path("y"))+" "+readFile(r.path("out"))+" "+r.cli("logs", done), "first kept a | said")
	contains(t, r.cli("policy", "rollback"), "default (onnx, version f4d7669d69ef)")
	if rows := r.history(); len(rows) != 3 {
		t.Errorf("the history has %d types", len(rows))
	}
	if again := r.wait(r.submit("name: done\ntasks: [{name: a, run: 'true'}]")); again.Tasks[0].EstimateS > 1 {
		t.Error("the old history taught nothing")
	}
}

// named lists the ids of the workflows with a name, oldest first.
func (r *rig) named(name string) (ids []string) {
	for _, w := range slices.Backward(must(r.List(r.Context(), 1000)).Workflows) {
		if w.Name == name {
			ids = append(ids, w.ID)
		}
	}
	return ids
}

// testdata/released/make-schema-2.sh shows what the archive holds.
func TestAReleasedSiteOfSchema2GoesOn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	unpackReleased(t, "schema-2.tar.gz", dir)
	address := freeAddresses(1)[0]
	s := &site{rig: newRig(t, "--agents", address, "--lease", "10m")}
	s.data = filepath.Join(dir, "gateway")
	noError(t, os.WriteFile(filepath.Join(s.data, "secrets", "REPORT"), []byte(s.path("report")), 0o600))
	token := s.file(api.TokenFile)
	s.start()
	if s.file(api.TokenFile) != token {
		t.Error("clients need a new token")
	}
	contains(t, s.cli("estimator", "status"), "with models of 1 types")

	// The agent needs no token, and has the only copy of the first task's output.
	s.spawn("cam.log", "verge", "agent", "--data", filepath.Join(dir, "agent"), "--gateway", address, "--grace", "0", "--peers", "127.0.0.1:0")
	s.becomes("cam", api.Awake)
	unfinished := s.ends(s.named("unfinished")[0], "succeeded: first succeeded 1, gate succeeded 2, last succeeded 1")
	contains(t, s.output(unfinished.ID, "$VERGE_ITEM.txt"), "made on cam")
	if last := unfinished.Tasks[2]; last.Policy != "trained" || last.PolicyVersion != unfinished.Tasks[0].PolicyVersion {
		t.Errorf("its last task was placed by %s, version %s", last.Policy, last.PolicyVersion)
	}
	s.ends(s.submit("tasks: [{name: new, where: {node: cam}, run: 'true'}]"), "succeeded: new succeeded 1")

	// Ended workflows keep their outputs, their notices and the means to retry them.
	contains(t, s.output(s.named("publisher")[0], "word"), "early")
	s.appears("report")
	contains(t, readFile(s.path("report")), "failed at north=1")
	failed := s.named("failing")[0]
	s.cli("retry", failed)
	s.ends(failed, "succeeded: once succeeded 2")

	// The schedule has its file, and reads just what was published since its last success.
	earlierRuns := len(s.named("reader"))
	s.cli("schedule", "resume", "reader")
	eventually(t, "the schedule has run", func() bool { return len(s.named("reader")) > earlierRuns })
	run := s.ends(s.named("reader")[earlierRuns], "succeeded: read succeeded 1")
	if log := s.cli("logs", run.ID, "read"); log != "its own file\nunread\n" {
		t.Errorf("the schedule's run printed %q", log)
	}

	// What went on above would be refused if it were new.
	for file, cause := range map[string]string{"reader.yaml": "publish", "unfinished.yaml": "VERGE_ITEM"} {
		_, err := try("submit", filepath.Join(dir, "workflows", file), "--data", s.data)
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("submitting %s: %v", file, err)
		}
	}
}

func TestAReleasedScheduleKeepsItsNamesUntilItIsAppliedAgain(t *testing.T) {
	t.Parallel()
	r := releasedGateway(t)
	const text = `name: reader
schedule: "* * * * * *"
files: [own.txt]
tasks:
  - {name: r, each: 01..02, where: {node: local}, run: "echo $VERGE_ITEM > 'z[1]'", outputs: ["z[1]"]}
  - name: g
    after: r
    where: {node: local}
    run: ! echo r/*/*
`
	db := r.database()
	must(db.Exec("UPDATE schedules SET text = ?", []byte(text)))
	noError(t, db.Close())
	r.start()
	nextRun := func() string {
		earlier := len(r.named("reader"))
		r.cli("schedule", "resume", "reader")
		eventually(t, "the schedule has run", func() bool { return len(r.named("reader")) > earlier })
		r.cli("schedule", "pause", "reader")
		return r.wait(r.named("reader")[earlier]).ID
	}
	old := nextRun()
	contains(t, r.wait(old).Error, `task "g": it exited with status 1`) // by its "!"
	r.write("own.txt", "")
	r.cli("schedule", "apply", r.write("reader.yaml", strings.Replace(text, "! ", "", 1)))
	r.stop(syscall.SIGTERM)
	r.start()
	contains(t, r.cli("logs", old, "g")+r.output(old, "r/2/z[1]"), "r/1/z[1] r/2/z[1]\n2")
	contains(t, r.cli("logs", nextRun(), "g"), "r/01/z[1] r/02/z[1]")
}

// releasedGateway returns a rig, not yet started, on the gateway of a site that the last release left.
func releasedGateway(t *testing.T) *rig {
	dir := t.TempDir()
	unpackReleased(t, "schema-2.tar.gz", dir)
	r := newRig(t, "--agents", freeAddresses(1)[0])
	r.data = filepath.Join(dir, "gateway")
	return r
}
