//go:build system

// These tests need Linux, root and strace. `make test-system` runs them.

package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/verge-runtime/verge/models/ort"
)

// inOrder fails unless each pattern matches after the one before.
func inOrder(t *testing.T, trace string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		at := regexp.MustCompile(pattern).FindStringIndex(trace)
		if at == nil {
			t.Fatalf("the trace lacks %s at its place in %q", pattern, patterns)
		}
		trace = trace[at[1]:]
	}
}

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// upTo returns the trace before the first match of a pattern.
func upTo(trace, pattern string) string { return regexp.MustCompile(pattern).Split(trace, 2)[0] }

// A kill loses nothing that the kernel holds, so it cannot show what a power cut would.
func TestFlushesComeBeforeWhatDependsOnThem(t *testing.T) {
	r := newRig(t, "--policy", "eft")
	r.program = []string{"strace", "-f", "-y", "-z", "-s", "5000", "-e", "trace=fsync,fdatasync,pwrite64,write,execve", "-o", r.path("trace"), "verge"}
	r.write("own", "x")
	id := strings.TrimSpace(r.start().cli("submit", r.write("w.yaml", `
files: [own]
tasks:
- {name: parent, run: /bin/sed s/x/xx/ own > f, outputs: [f]}
- {name: child, after: parent, run: /bin/cat f}`)))
	r.ends(id, "succeeded: parent succeeded 1, child succeeded 1")
	r.stop(syscall.SIGTERM)

	// With -z, strace prints a call once it has returned, in two pieces if another thread's came between.
	trace := strings.NewReplacer(`\"`, `"`, " <unfinished ...>\n", "").Replace(readFile(r.path("trace")))
	flush := func(path string) string { return `f(data)?sync\(\d+<[^>]*` + path + `>\)` }
	wal := func(text string) string { return `pwrite64\(\d+<[^>]*-wal>.*` + text }
	commit, parentFinished := flush("verge.db-wal"), wal(`"parent","state":"succeeded"`)
	inOrder(t, upTo(trace, wal(id)), flush(hashOf("x")), flush("blobs"))
	inOrder(t, upTo(trace, "201 Created"), wal(id), commit)
	inOrder(t, upTo(trace, `execve\("/bin/sed"`), wal(`"parent","state":"running"`), commit)
	inOrder(t, upTo(trace, parentFinished), flush(hashOf("xx")), flush("blobs"))
	inOrder(t, upTo(trace, `execve\("/bin/cat"`), parentFinished, commit)
	inOrder(t, trace, parentFinished, `execve\("/bin/cat"`)
}

func TestAFullDiskRefusesNewWorkAndHarmsNothing(t *testing.T) {
	r := newRig(t)
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=16m"); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) }()
	r.data = filepath.Join(disk, "data")
	id := r.start().submit(`tasks:
- {name: a, run: 'echo x >> $SHARED/a; until [ -e $SHARED/go ]; do sleep 0.01; done'}
- {name: b, after: a, run: echo x >> $SHARED/b}`)
	r.appears("a")

	filler := filepath.Join(disk, "filler")
	if err := os.WriteFile(filler, make([]byte, 16<<20), 0o600); err == nil {
		t.Fatal("the disk did not fill")
	}
	contains(t, r.http("POST", "/v1/workflows", noOp), "507 ", "disk is full")
	// The last block of the write-ahead log may have room for one small commit.
	answers := r.http("POST", "/v1/policies", `{"name": "eft"}`) + r.http("POST", "/v1/policies", `{"name": "thrift"}`)
	contains(t, answers, "507 ")
	r.write("go", "")
	eventually(t, "a commit fails", func() bool { return strings.Contains(r.log(), "tasks wait") })
	contains(t, r.cli("status", id)+r.http("GET", "/healthz", ""), "running", "503 work cannot be recorded", "disk is full")
	if readFile(r.path("b")) != "" {
		t.Error("a task ran with no record of it")
	}

	os.Remove(filler)
	r.ends(id, "succeeded: a succeeded 1, b succeeded 1")
	contains(t, r.http("GET", "/healthz", ""), "200 ok")
	r.ends(r.submit(noOp), "succeeded: a succeeded 1")
	r.stop(syscall.SIGTERM)
	var integrity string
	if err := r.database().QueryRow("PRAGMA integrity_check").Scan(&integrity); err != nil || integrity != "ok" {
		t.Errorf("the database is %q, %v", integrity, err)
	}
}

func TestONNXRuntimeReportsToNobody(t *testing.T) {
	home := t.TempDir()
	trace := filepath.Join(t.TempDir(), "trace")
	cmd := exec.Command("strace", "-f", "-e", "trace=network", "-o", trace, "verge", "train", "--time", "2s", "--out", t.TempDir())
	cmd.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), ort.LibraryVariable + "=" + must(ort.Load())}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if calls := must(os.ReadFile(trace)); bytes.Contains(calls, []byte("AF_INET")) {
		t.Errorf("it opened a network socket:\n%s", calls)
	}
	if left := must(filepath.Glob(home + "/.*/*")); len(left) != 1 || filepath.Base(left[0]) != "verge" {
		t.Errorf("it left %v", left)
	}
}
