package main

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/verge-runtime/verge/runtime/api"
)

var everyPage = flag.Bool("every-page", false, "zero each page of the database and its log in turn, not only a few")

// payAfter is a workflow whose unrepeatable task adds a line to $SHARED/paid, once $SHARED/NAME exists.
func payAfter(name string) string {
	return `tasks:
  - {name: wait, run: "echo x > $SHARED/waits; ` + until(name) + `"}
  - {name: pay, after: wait, repeatable: false, run: echo paid >> $SHARED/paid}`
}

// produce runs a workflow whose result is a file with some text.
func (r *rig) produce(text, more string) (id string) {
	r.Helper()
	id = r.submit(more + "\ntasks: [{name: t, run: 'echo log; mkdir d; echo " + text + " > d/o', outputs: [d]}]")
	r.ends(id, "succeeded: t succeeded 1")
	return id
}

// filesIn returns the content of each file within a folder, by its path there.
func filesIn(t *testing.T, dir string) map[string][]byte {
	files := map[string][]byte{}
	noError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			files[name], err = os.ReadFile(filepath.Join(dir, name))
		}
		return err
	}))
	return files
}

// usedFolder is the data folder of a gateway that has worked, been stopped, worked again and been killed.
type usedFolder struct {
	*rig
	files   map[string][]byte
	results map[string]string // by workflow
	copy    string
}

func newUsedFolder(t *testing.T) *usedFolder {
	u := &usedFolder{rig: newRig(t, "--policy", "eft", "--agents", freeAddresses(1)[0]), results: map[string]string{}, copy: t.TempDir()}
	produce := func(text, more string) { u.results[u.produce(text, more)] = text + "\n" }
	u.start().cli("nodes", "token") // so that it has a key
	u.write("weights", "w")
	u.cli("schedule", "apply", u.write("s.yaml", "name: s\nschedule: '0 0 29 2 *'\nfiles: [weights]\ntasks: [{name: t, run: cat weights}]"))
	produce("first-result", "publish: box")
	paying := u.submit(payAfter("go"))
	u.appears("waits")
	u.stop(syscall.SIGTERM)
	u.write("go", "x")
	u.start().wait(paying)
	produce("second-result", "")
	u.stop(syscall.SIGKILL)
	u.files = filesIn(t, u.data)
	shell(t, fmt.Sprintf("cp -a %s %s/data; ln %[1]s/state/verge.db %[2]s/database", u.data, u.copy))
	return u
}

// reset keeps the database the same file, or else every start would be taken for a restore.
func (u *usedFolder) reset() {
	shell(u.T, fmt.Sprintf("rm -r %s; cp -a %s/data %[1]s; cat %[1]s/state/verge.db > %[2]s/database; ln -f %[2]s/database %[1]s/state/verge.db", u.data, u.copy))
}

// damages returns what a file can become. Nil stands for its removal.
func damages(name string, content []byte) map[string][]byte {
	const pageBytes = 1024
	all := map[string][]byte{"removed": nil, "emptied": {}, "cut": content[:len(content)/2]}
	pages := (len(content) + pageBytes - 1) / pageBytes
	for page := range pages {
		isDatabase := strings.HasSuffix(name, "verge.db") || strings.HasSuffix(name, "-wal")
		if page == 0 || page == pages/2 || isDatabase && (*everyPage || page%(pages/4+1) == 2) {
			zeroed := slices.Clone(content)
			clear(zeroed[page*pageBytes : min((page+1)*pageBytes, len(content))])
			all[fmt.Sprint("page ", page, " zeroed")] = zeroed
		}
	}
	return all
}

// tryStart returns the message with which the gateway stops, if it does.
func (r *rig) tryStart() (refusal string) {
	noError(r.T, os.Truncate(r.path("gateway.log"), 0))
	r.launch()
	eventually(r.T, "the gateway is ready or has stopped", func() bool {
		log := "\n" + r.log()
		if strings.Contains(log, "\ngoroutine ") {
			r.Fatal("the gateway has crashed")
		}
		_, refusal, _ = strings.Cut(log, "\nverge: ")
		return refusal != "" || strings.Contains(log, "msg=ready")
	})
	if refusal == "" {
		r.connect()
		return ""
	}
	_ = r.process.Wait() // it has failed, as it said
	r.process = nil
	return refusal
}

// startOrFollowAdvice does as the gateway says, if that refuses to start.
func (u *usedFolder) startOrFollowAdvice(damaged string) {
	refusal := u.tryStart()
	switch {
	case refusal == "":
		return
	case strings.Contains(refusal, "verge repair --data "+u.data):
		u.cli("repair")
	case strings.Contains(refusal, damaged) && strings.Contains(refusal, "delete"):
		noError(u.T, os.Remove(damaged))
	default:
		u.Fatalf("it gives no way out: %s", refusal)
	}
	if again := u.tryStart(); again != "" {
		u.Fatalf("after %q it says %q", refusal, again)
	}
}

func holds(files map[string][]byte, text string) bool {
	for _, content := range files {
		if bytes.Equal(content, []byte(text)) {
			return true
		}
	}
	return false
}

// checkResults wants each that the gateway gives to be right, and a warning if it has forgotten one.
func (u *usedFolder) checkResults(mayBeDamaged bool) {
	for id, want := range u.results {
		out := filepath.Join(u.TempDir(), "out")
		_, err := try("fetch", id, "--out", out, "--data", u.data)
		got, _ := os.ReadFile(filepath.Join(out, "d", "o"))
		warned := strings.Contains(u.log(), "set aside")
		switch {
		case got != nil && err == nil && string(got) != want:
			u.Errorf("the result is %q, not %q", got, want)
		case string(got) != want && !warned && (err == nil || !mayBeDamaged):
			u.Errorf("%q has gone without a word: %v", want, err)
		}
	}
}

func TestEachFileOfADataFolderIsDamagedInTurn(t *testing.T) {
	t.Parallel()
	u := newUsedFolder(t)
	for name, content := range u.files {
		for damage, left := range damages(name, content) {
			passed := t.Run(filepath.Base(name)+" "+damage, func(t *testing.T) {
				u.T = t
				u.survives(name, left)
			})
			u.T = t
			if !passed {
				return
			}
		}
	}
}

func (u *usedFolder) survives(name string, left []byte) {
	u.reset()
	path := filepath.Join(u.data, name)
	if left == nil {
		noError(u.T, os.Remove(path))
	} else {
		noError(u.T, os.WriteFile(path, left, 0o600))
	}
	intact := filesIn(u.T, u.data)
	u.startOrFollowAdvice(path)
	u.produce("new-result", "")
	u.checkResults(strings.Contains(name, "blobs") || strings.HasPrefix(name, "published"))
	for _, w := range must(u.List(u.Context(), 10)).Workflows {
		eventually(u.T, "all that can run has", func() bool {
			status := must(u.Status(u.Context(), w.ID))
			return status.State.Ended() || status.Held && status.Tasks[0].State == api.Succeeded
		})
	}
	contains(u.T, u.http("GET", "/healthz", ""), "200 ok")
	u.stop(syscall.SIGTERM)
	if paid := readFile(u.path("paid")); paid != "paid" {
		u.Errorf("the unrepeatable task has written %q", paid)
	}
	after := filesIn(u.T, u.data)
	for _, result := range u.results {
		if holds(intact, result) && !holds(after, result) {
			u.Errorf("%q was intact, and has been deleted", result)
		}
	}
}

func TestDamageThatShowsWhileTheGatewayRunsIsRepaired(t *testing.T) {
	r := serve(t, "--policy", "eft")
	// This makes the database too large to be checked at the start.
	for range 2 {
		r.produce("x", "# "+strings.Repeat("ballast ", 200_000))
	}
	marked := r.produce("marked", "name: a-name-to-find-its-page-by")
	r.stop(syscall.SIGTERM)
	path := filepath.Join(r.data, "state", "verge.db")
	database := must(os.ReadFile(path))
	page := bytes.Index(database, []byte(marked+"a-name-to-find")) / 1024 * 1024
	clear(database[page : page+1024])
	noError(t, os.WriteFile(path, database, 0o600))
	if out, err := try("doctor", "--data", r.data); err == nil || !strings.Contains(out, "verge repair") {
		t.Errorf("the doctor says %s", out)
	}
	r.launch()
	eventually(t, "it has repaired itself, and works", func() bool {
		_, err := try("submit", r.write("w.yaml", "tasks: [{name: t, run: 'true'}]"), "--wait", "--data", r.data)
		return err == nil && strings.Contains(r.log(), "has been repaired")
	})
	contains(t, r.cli("doctor"), "it is sound, but files have been set aside")
	contains(t, readFile(must(filepath.Glob(r.data + "/state/set-aside/*/" + marked + "/results/d/o"))[0]), "marked")
}
