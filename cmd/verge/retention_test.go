package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func (r *rig) blobBytes() (total int64) {
	for _, dir := range []string{"state/blobs", "state/views"} {
		_ = filepath.Walk(filepath.Join(r.data, dir), func(_ string, info os.FileInfo, err error) error {
			if err == nil && info.Mode().IsRegular() {
				total += info.Size()
			}
			return nil
		})
	}
	return total
}

// fetch downloads a workflow's results, and returns the size of their archive.
func (r *rig) fetch(id string) (int64, error) {
	archive, err := r.Outputs(r.Context(), id)
	if err != nil {
		return 0, err
	}
	defer archive.Close()
	return io.Copy(io.Discard, archive)
}

const randomMegabyte = "tasks: [{name: a, run: echo made; head -c 1000000 /dev/urandom > f, outputs: [f]}]"

func TestUnfetchedResultsRefuseWorkAndFetchedOnesMakeRoom(t *testing.T) {
	r := serve(t, "--policy", "eft", "--retain-size", "2.5MB")
	var ids []string
	for range 3 {
		ids = append(ids, r.wait(r.submit(randomMegabyte)).ID)
	}
	contains(t, r.http("POST", "/v1/workflows", noOp), "507 ", "verge fetch "+ids[0], "raise --retain-size")
	contains(t, r.cli("status"), "Note: the gateway takes no new work", "removed: logs")

	r.cli("fetch", ids[1], "--out", r.path("out"))
	r.wait(r.submit(noOp))
	contains(t, r.cli("status", ids[1]), "succeeded", "Its results were removed at", "--retain-size")
	contains(t, r.http("GET", "/v1/workflows/"+ids[1], ""), `"what":"results"`, `"reason":"retain_size"`)
	contains(t, r.http("GET", "/v1/workflows/"+ids[1]+"/outputs", ""), "404 ", "its results were removed")
	contains(t, r.http("GET", "/v1/workflows/"+ids[1]+"/log?task=a", ""), "404 ", "its logs were removed")
	contains(t, r.log(), "removed early")
	contains(t, r.http("GET", "/metrics", ""), `verge_removed_early_total{reason="retain_size",what="results"} 1`, "verge_workflows_refused_total 1")
	if must(r.fetch(ids[0])) < 1e6 || must(r.fetch(ids[2])) < 1e6 {
		t.Error("a result that nobody had fetched has gone")
	}
}

func TestAHundredFailedRunsHoldOneCopyOfTheirModel(t *testing.T) {
	r := wide(t, "--policy", "eft", "--retain-size", "5MB")
	first := r.wait(r.submit(randomMegabyte)).ID
	must(r.fetch(first))
	r.write("model", strings.Repeat("m", 2_000_000))
	file := r.write("w.yaml", "files: [model]\ntasks: [{name: a, run: 'test -s model; test -e "+r.path("mended")+"'}]")
	var ids []string
	for range 100 {
		ids = append(ids, strings.TrimSpace(r.cli("submit", file)))
	}
	for _, id := range ids {
		r.ends(id, "failed: a failed 1")
	}
	r.stop(syscall.SIGTERM)
	r.start().write("mended", "")
	r.cli("retry", ids[0])
	contains(t, r.wait(ids[0]).State, "succeeded")
	if stored := r.blobBytes(); stored > 3_100_000 || must(r.fetch(first)) < 1e6 || strings.Contains(r.log(), "removed early") {
		t.Errorf("%d bytes are stored, or something has gone", stored)
	}
}

func TestIntermediatesGoSoonAndOwnFilesStayAsACache(t *testing.T) {
	r := serve(t, "--policy", "eft")
	r.write("model", strings.Repeat("m", 500_000))
	r.cli("submit", "--wait", r.write("w.yaml", `
files: [model]
tasks:
- {name: a, run: head -c 3000000 /dev/urandom > big, outputs: [big]}
- {name: b, after: a, inputs: [big], run: wc -c big > count, outputs: [count]}`))
	eventually(t, "the intermediate file has gone", func() bool { return r.blobBytes() < 1e6 })
	if stored := r.blobBytes(); stored < 500_000 {
		t.Errorf("the model has gone too: %d bytes are stored", stored)
	}
}

func TestAFailureThatHasLostItsFilesSaysSoWhenRetried(t *testing.T) {
	r := serve(t, "--policy", "eft", "--retain-size", "1MB")
	r.write("clip", strings.Repeat("c", 2_000_000))
	id := r.wait(strings.TrimSpace(r.cli("submit", r.write("w.yaml", "files: [clip]\ntasks: [{name: a, run: 'false'}]")))).ID
	r.wait(r.submit("tasks: [{name: a, run: 'false'}]")) // the latest failure is spared
	eventually(t, "its clip has gone", func() bool { return strings.Contains(r.cli("status", id), "own files were removed") })
	contains(t, r.http("POST", fmt.Sprintf("/v1/workflows/%s/retry", id), ""), "409 ", "own files were removed", "submit it again")
}

func TestWorkAgesOnAGatewayThatNeverRunsLong(t *testing.T) {
	r := serve(t, "--policy", "eft", "--retain", "3s")
	id := r.wait(r.submit(noOp)).ID
	saved := func() (uptimeS float64) {
		_ = r.database().QueryRow("SELECT value FROM settings WHERE name = 'uptime_s'").Scan(&uptimeS) // there is none at first
		return uptimeS
	}
	for range 30 {
		r.stop(syscall.SIGKILL)
		before := saved()
		if !r.start().stored(id) {
			return
		}
		eventually(t, "the uptime is saved", func() bool { return saved() > before })
	}
	t.Error("it has not been removed")
}
