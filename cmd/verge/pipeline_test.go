package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/sim/report"
)

var cameras = filepath.Join(repository, "examples/cameras")

func TestASimulatedWeekOfTheExampleSite(t *testing.T) {
	t.Parallel()
	var week struct{ Results []report.Row }
	noError(t, json.Unmarshal([]byte(verge(t, "sim", cameras+"/cameras.yaml", cameras+"/nightly.yaml", "--cluster", cameras+"/cluster.yaml",
		"--duration", "7d", "--noise", "0.2", "--policy", "default,eft", "--json")), &week))
	ours, eft := week.Results[0], week.Results[1]
	minutely, nightly := ours.ByWorkflow[0], ours.ByWorkflow[1]
	if minutely.Runs != 7*1440 || *minutely.DeadlineHitRate < 0.99 || nightly.Runs != 7 || *nightly.DeadlineHitRate < 1 || ours.EnergyJ > eft.EnergyJ || eft.Cost == 0 {
		t.Errorf("%+v", week.Results)
	}
}

// The example's own files, with a run every three seconds.
func TestTheExampleSiteThroughADeadCameraACutUplinkAndARestart(t *testing.T) {
	dir := t.TempDir()
	noError(t, os.CopyFS(dir, os.DirFS(cameras)))
	edit := func(name string, pairs ...string) string {
		path := filepath.Join(dir, name)
		noError(t, os.WriteFile(path, []byte(strings.NewReplacer(pairs...).Replace(readFile(path))), 0o600))
		return path
	}
	s := newSite(t, "--cluster", edit("cluster.yaml"), "--policy", "default", "--lease", "4s")
	workers := map[string]*worker{}
	for _, name := range []string{"door", "yard", "gate", "shed", "x86", "vm-1", "vm-2"} {
		workers[name] = s.join(name)
	}
	tell := `echo "$VERGE_TROUBLE $VERGE_TEXT" >> ` + s.path("told")
	s.cli("schedule", "apply", edit("cameras.yaml", `"* * * * *"`, `"*/3 * * * * *"`, "expires: 15s", "expires: 0.5s", `logger -t verge "$VERGE_TEXT"`, tell))
	tally := func() api.Tally { return must(s.Schedules(t.Context())).Schedules[0].Tally }
	published := func() []string { return must(filepath.Glob(s.data + "/published/detections/*/hits.txt")) }
	more := func(runs int) string {
		want := len(published()) + runs
		eventually(t, "more runs have published", func() bool { return len(published()) >= want })
		return readFile(published()[want-1])
	}
	contains(t, more(1), " door ", " yard ", " gate ", " shed ")
	kill(workers["shed"].Cmd)
	if hits := more(2); strings.Contains(hits, " shed ") || !strings.Contains(hits, " door ") {
		t.Errorf("with a dead camera: %s", hits)
	}
	contains(t, readFile(s.path("told")), "tasks_failed cameras: ", `task "grab/shed": its workflow expired after 500ms while no node that it fits can take it (shed is offline)`)
	workers["vm-1"].cut(true)
	workers["vm-2"].cut(true)
	more(1)
	s.stop(syscall.SIGKILL)
	time.Sleep(7 * time.Second)
	s.start()
	workers["shed"].start()
	s.becomes("shed", api.Awake)
	contains(t, more(2), " shed ")
	s.cli("schedule", "pause", "cameras")
	s.wait(tally().LastID)

	// Every third second since the first run is either one workflow, or in one gap.
	accounted, runs := map[int64]int{}, must(s.List(t.Context(), 1000)).Workflows
	for _, w := range runs {
		accounted[w.ScheduledAt.Unix()]++
	}
	for _, gap := range tally().Gaps {
		for i := range gap.Runs {
			accounted[gap.First.Unix()+3*i]++
		}
	}
	first := runs[len(runs)-1].ScheduledAt.Unix()
	for i := range tally().Started + tally().Missed {
		if accounted[first+3*i] != 1 {
			t.Errorf("run %d is accounted for %d times: %+v", i, accounted[first+3*i], tally())
		}
	}
	contains(t, s.cli("schedule", "list")+readFile(s.path("told")), "the gateway was off", "runs_missed")

	time.Sleep(time.Second) // the batch reads what came before it
	s.cli("schedule", "apply", edit("nightly.yaml", `"0 2 * * *"`, `"@every 1s"`))
	var reports []string
	eventually(t, "the batch has published", func() bool {
		reports = must(filepath.Glob(s.data + "/published/reports/*/report.txt"))
		return len(reports) > 0
	})
	s.cli("schedule", "delete", "nightly")
	hits, counted := 0, 0
	for _, path := range published() {
		hits += len(strings.Split(readFile(path), "\n"))
	}
	for line := range strings.Lines(readFile(reports[0])) {
		var count int
		must(fmt.Sscan(line, new(string), new(string), &count))
		counted += count
	}
	if hits == 0 || counted != hits {
		t.Errorf("the batch counted %d of %d hits", counted, hits)
	}
}

func TestSecretsStayOnTheirNode(t *testing.T) {
	s := newSite(t, "--log-level", "debug")
	a := s.join("a", "--log-level", "debug")
	const secret = "s3cr3t-value"
	noError(t, os.WriteFile(a.data+"/secrets/KEY", []byte(secret+"\r\n"), 0o600))
	noError(t, os.WriteFile(a.data+"/secrets/WORDS", []byte("two  words"), 0o600))
	id := s.submit(`secrets: [WORDS]
on_failure: echo "$VERGE_TROUBLE$WORDS" > $SHARED/told
tasks:
  - {name: leaks, where: {node: a}, secrets: [KEY], run: 'echo $WORDS; mkdir o; mkfifo "o/$KEY"', outputs: [o]}`)
	contains(t, s.ends(id, "failed: leaks failed 1").Error+s.cli("logs", id, "leaks"), "o/[secret] is not a file", "link[secret]\n")
	eventually(t, "the hook has run without the secret", func() bool { return readFile(s.path("told")) == "failed" })
	id = s.submit(`tasks:
  - {name: has, where: {node: a}, secrets: [KEY], run: 'echo "is $KEY."; printf %s "$KEY" > $SHARED/got; exit 1'}
  - {name: other, where: {node: a}, run: 'test -z "$KEY"'}
  - {name: lacks, where: {node: local}, secrets: KEY, run: "true"}`)
	w := s.ends(id, "failed: has failed 1, other succeeded 1, lacks failed 1")
	contains(t, readFile(s.path("got"))+s.cli("logs", id, "has")+w.Tasks[2].Error, secret+"is [secret].\n", "has no secret KEY: put it in the file")
	seen := s.cli("status", id, "--json") + s.cli("history") + s.log() + readFile(s.path("a.log"))
	noError(t, filepath.WalkDir(s.data, func(path string, _ os.DirEntry, err error) error { seen += readFile(path); return err }))
	if strings.Contains(seen, secret) {
		t.Error("the secret has reached the gateway or a log")
	}
}

func TestRetryAndWebhooks(t *testing.T) {
	s := newSite(t)
	s.join("a")
	var down atomic.Bool
	told := make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		told <- string(must(io.ReadAll(r.Body)))
	}))
	defer hook.Close()
	id := s.submit("deadline: 0.1s\npublish: out\non_failure: " + hook.URL + `/hidden-path
tasks:
  - {name: make, where: {node: a}, run: echo $VERGE_ATTEMPT > f, outputs: [f]}
  - {name: part, each: [x, "y z"], after: make, where: {node: a}, outputs: [g], run: '` + until("go") + `; test "$VERGE_ITEM" = x -o -e $SHARED/mended && cp f g'}
  - {name: join, after: part, run: "grep -r . part | sort | xargs > all", outputs: [all]}`)
	contains(t, <-told, `"trouble":"deadline_missed"`, id)
	down.Store(true)
	s.write("go", "x")
	s.ends(id, "failed: make succeeded 1, part/x succeeded 1, part/y z failed 1, join skipped 0")
	eventually(t, "the webhook has been tried", func() bool { return strings.Contains(s.log(), "status 502") })
	s.stop(syscall.SIGKILL)
	down.Store(false)
	s.start()
	contains(t, <-told, `"trouble":"failed"`, `task \"part/y z\": it exited with status 1`)

	s.becomes("a", api.Awake)
	time.Sleep(2 * time.Second) // for the agent to ask which files it may remove
	s.write("mended", "x")
	s.cli("retry", id, "--wait")
	s.ends(id, "succeeded: make succeeded 1, part/x succeeded 1, part/y z succeeded 2, join succeeded 1")
	contains(t, readFile(must(filepath.Glob(s.data + "/published/out/*_" + id + "/all"))[0]), "part/x/g:1 part/y z/g:1")
	contains(t, s.http("POST", "/v1/workflows/"+id+"/retry", ""), "409")
	if strings.Contains(s.log(), "hidden-path") || len(told) > 0 {
		t.Error("the webhook's URL is in the log, or it was called again")
	}
}

func TestPublishedFoldersHaveTheirOwnRetention(t *testing.T) {
	r := serve(t, "--retain", "1s")
	var last string
	for range 4 {
		last = r.submit("publish: {to: small, retain_size: 250KB}\ntasks: [{name: t, run: head -c 100000 /dev/zero > f, outputs: [f]}]")
		r.wait(last)
	}
	eventually(t, "the workflows and the oldest entries have gone", func() bool {
		return len(must(r.List(t.Context(), 9)).Workflows) == 0 && len(must(filepath.Glob(r.data+"/published/small/*"))) == 2
	})
	id := r.submit("reads: [small, never]\ntasks: [{name: t, run: 'test -d never && cat small/*/f | wc -c > n', outputs: [n]}]")
	r.ends(id, "succeeded: t succeeded 1")
	contains(t, r.output(id, "n"), "200000")
}

func TestARunOutlivesItsSchedule(t *testing.T) {
	s := newSite(t)
	s.join("a")
	s.write("own", "x")
	s.cli("schedule", "apply", s.write("brief.yaml", `schedule: "@every 1s"
files: [own]
tasks:
  - {name: first, where: {node: local}, run: "echo x > `+s.path("began")+`; until [ -e `+s.path("go")+` ]; do sleep 0.05; done"}
  - {name: second, where: {node: a}, after: first, run: cat own}`))
	s.appears("began")
	id := must(s.DeleteSchedule(t.Context(), "brief")).LastID
	s.write("go", "x")
	s.ends(id, "succeeded: first succeeded 1, second succeeded 1")
}

func TestExpiresCutsTheLeaseShort(t *testing.T) {
	s := newSite(t, "--lease", "1h")
	dying := s.join("dying")
	id := s.submit(`expires: 1s
tasks:
  - {name: holds, where: {node: dying}, run: echo x > f, outputs: [f]}
  - {name: runs, where: {node: dying}, after: holds, inputs: [f], run: "echo x > $SHARED/began; ` + until("never") + `"}
  - {name: sound, where: {node: local}, run: "true"}
  - {name: gather, where: {node: local}, after: [holds, runs, sound], gather: succeeded, run: "true"}`)
	s.appears("began")
	kill(dying.Cmd)
	s.ends(id, "succeeded: holds failed 1, runs skipped 1, sound succeeded 1, gather succeeded 1")
	s.write("never", "x")
}

func TestACancelledWorkflowIsRetriedFromWhereItStopped(t *testing.T) {
	s := newSite(t)
	s.join("a")
	id := s.submit(`tasks:
  - {name: make, where: {node: a}, run: echo x > f, outputs: [f]}
  - {name: use, where: {node: a}, after: make, run: "echo x > $SHARED/began; ` + until("go") + `"}`)
	s.appears("began")
	s.cli("cancel", id)
	time.Sleep(2 * time.Second) // for the agent to ask which files it may remove
	s.write("go", "x")
	s.cli("retry", id)
	s.ends(id, "succeeded: make succeeded 1, use succeeded 2")
}

func TestAWindowHasWhatAppearedInItHoweverLongThatRan(t *testing.T) {
	r := serve(t)
	publish := func() string {
		id := r.wait(r.submit("publish: log\ntasks: [{name: t, run: touch f, outputs: [f]}]")).ID
		return must(filepath.Glob(r.data + "/published/log/*_" + id))[0]
	}
	old, slow := publish(), publish()
	noError(t, os.Chtimes(old, time.Time{}, time.Now().Add(-2*time.Hour)))
	noError(t, os.Rename(slow, filepath.Dir(slow)+"/2020-01-01T00-00-00Z_slow"))
	id := r.wait(r.submit("reads: {log: {last: 1h}}\ntasks: [{name: t, run: ls log}]")).ID
	if got := r.cli("logs", id, "t"); got != "2020-01-01T00-00-00Z_slow\n" {
		t.Errorf("it read %q", got)
	}
}
