package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/verge-runtime/verge/runtime/api"
)

func (r *rig) setAside(pattern string) string {
	r.Helper()
	found := must(filepath.Glob(r.data + "/state/set-aside/*/" + pattern))
	if len(found) != 1 {
		r.Fatalf("set aside as %s are %v", pattern, found)
	}
	return readFile(found[0])
}

func TestARestoreRepeatsNothingAndLosesNoResult(t *testing.T) {
	s := newSite(t, "--agents", freeAddresses(1)[0])
	s.join("a")
	noError(t, os.WriteFile(s.data+"/secrets/KEY", []byte("hush"), 0o600))
	old := s.produce("old", "publish: box")
	paying, spare := s.submit("on_failure: {run: 'echo $VERGE_TROUBLE >> $SHARED/told'}\n"+payAfter("go")), s.submit(payAfter("go"))
	s.appears("waits")
	file := s.path("backup")
	contains(t, s.cli("backup", file), "3 workflows")
	if mode := must(os.Stat(file)).Mode(); mode != 0o600 {
		t.Errorf("the backup has mode %v", mode)
	}
	contains(t, s.http("POST", "/v1/backup", "")+s.http("POST", "/v1/backup?ticket=/../lock", ""), "403 {", "}\n403 {")
	_, err := try("restore", file, "--data", s.data)
	contains(t, err, "stop it first")

	s.write("go", "x")
	s.wait(paying)
	s.wait(spare)
	newer := s.produce("newer", "")
	s.stop(syscall.SIGKILL)
	contains(t, s.cli("restore", file), "Restored 3 workflows", "set-aside")
	s.start()
	contains(t, s.output(old, "d/o")+s.cli("logs", old)+s.setAside(newer+"/results/d/o"), "old", "log", "newer")
	s.appears("told")
	contains(t, readFile(s.path("told")), "held")
	s.becomes("a", api.Awake) // it has kept running
	eventually(t, "only the unrepeatable task is left", func() bool { return must(s.Status(t.Context(), paying)).Tasks[0].State == api.Succeeded })

	s.stop(syscall.SIGKILL)
	s.start()
	contains(t, s.cli("status", paying)+s.cli("status"), "verge retry --force "+paying, "waits for you")
	_, err = s.Retry(t.Context(), paying)
	if refused, ok := errors.AsType[*api.Error](err); !ok || !refused.WouldRepeat {
		t.Errorf("a plain retry gave %v", err)
	}
	s.cli("cancel", spare)
	_, err = try("retry", spare, "--data", s.data)
	contains(t, err, "--force")
	s.cli("retry", paying, "--force", "--wait")
	if paid := strings.Count(readFile(s.path("paid")), "paid"); paid != 3 {
		t.Errorf("it has paid %d times", paid)
	}

	// A stopped gateway's backup goes into a new folder just as well.
	s.stop(syscall.SIGTERM)
	s.cli("backup", file)
	entry := must(filepath.Glob(s.data + "/published/box/*"))[0]
	token, dated := s.file(api.TokenFile), must(os.Stat(entry)).ModTime()
	noError(t, os.RemoveAll(s.data))
	s.cli("restore", file)
	s.start()
	s.becomes("a", api.Awake)
	contains(t, s.output(old, "d/o")+s.file("secrets/KEY")+readFile(entry+"/d/o")+s.file(api.TokenFile), "old", "hushold"+token)
	if now := must(os.Stat(entry)).ModTime(); !now.Equal(dated) {
		t.Errorf("the published entry of %v is now of %v", dated, now)
	}
}

func TestRestoreTakesAReleasedTar(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--agents", freeAddresses(1)[0])
	r.cli("restore", "testdata/released/schema-2.tar.gz")
	r.cli("backup", r.path("backup")) // before the upgrade, as the changelog asks
	noError(t, os.RemoveAll(r.data))
	r.cli("restore", r.path("backup"))
	contains(t, r.start().output(r.named("publisher")[0], "word")+r.log(), "early", "records may have been lost")
}

func TestRetryAsksForForceBeforeItRepeatsAnUnrepeatableTask(t *testing.T) {
	r := serve(t)
	id := r.submit(`tasks:
  - {name: check, run: test -e $SHARED/go}
  - {name: pay, after: check, repeatable: false, run: "echo paid >> $SHARED/paid; test -e $SHARED/ok"}`)
	r.wait(id)
	r.write("go", "x")
	r.cli("retry", id) // it has not run yet
	r.ends(id, "failed: check succeeded 2, pay failed 1")
	contains(t, r.http("POST", "/v1/workflows/"+id+"/retry", ""), "409", `"would_repeat":true`)
	r.write("ok", "x")
	r.cli("retry", id, "--force")
	r.ends(id, "succeeded: check succeeded 2, pay succeeded 2")
}
