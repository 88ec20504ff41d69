package upload

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a user's folder and a gateway's store.
type rig struct {
	*testing.T
	Receiver
	spareBytes    int64
	dir, storeDir string
	asked         int // Refs, in the last plan
}

func newRig(t *testing.T, run string, names ...string) *rig {
	r := &rig{T: t, dir: t.TempDir(), storeDir: t.TempDir()}
	store, err := blob.Open(blob.Config{Dir: r.storeDir, Volatile: true, Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	w := &workflow.Workflow{Source: r.dir + "/w.yaml", Tasks: []workflow.Task{{Run: run}}}
	for _, name := range names {
		w.Files = append(w.Files, workflow.File{Name: name, Producer: workflow.NoTask})
	}
	r.Receiver = Receiver{Workflow: w, Store: store, Hold: store.Hold(), MaxBytes: 1 << 30}
	r.spareBytes = 1 << 30
	r.MakeRoom = func(bytes int64) error {
		if bytes > r.spareBytes {
			return refusal.ErrDiskFull
		}
		return nil
	}
	return r
}

func (r *rig) write(name, content string) string {
	at := filepath.Join(r.dir, name)
	check(r.T, errors.Join(os.MkdirAll(filepath.Dir(at), 0o755), os.WriteFile(at, []byte(content), 0o640), os.Chmod(at, 0o640)))
	return at
}

func (r *rig) plan() (*Local, *Manifest) {
	local, err := Read(r.Workflow, MaxFiles)
	check(r.T, err)
	r.Cleanup(func() { local.Close() })
	r.asked = 0
	m, err := local.Plan(func(q *Question) (Answer, error) {
		r.asked += len(q.Refs)
		return q.Answer(r.Store)
	})
	check(r.T, err)
	return local, m
}

func (r *rig) prepare() (*Manifest, *bytes.Buffer) {
	local, m := r.plan()
	var content bytes.Buffer
	check(r.T, local.WriteBlobs(&content, m.Blobs))
	return m, &content
}

func (r *rig) send() *Manifest {
	m, content := r.prepare()
	_, err := r.FromManifest(m, content)
	check(r.T, err)
	return m
}

func (r *rig) sweep() {
	census := r.Store.Census()
	defer census.Close()
	_, err := census.Sweep()
	check(r.T, err)
}

func (r *rig) stored(content string) string {
	return filepath.Join(r.storeDir, "blobs", tree.BlobOf([]byte(content)).Hash.String())
}

func (r *rig) refused(err error, kind refusal.Kind, words string) {
	r.Helper()
	if refused, _ := errors.AsType[*refusal.Error](err); refused == nil || refused.Kind != kind || !strings.Contains(refused.Message, words) {
		r.Errorf("got %#v, want kind %d with %q", err, kind, words)
	}
}

// describe gives what has arrived as PATH:MODE, or PATH>TARGET.
func (r *rig) describe(entries []tree.Entry, err error) string {
	r.Helper()
	check(r.T, err)
	var words []string
	for _, e := range entries {
		check(r.T, errors.Join(r.Store.Verify(e.Ref), tree.Walk(r.Store, e, func(e tree.Entry) error {
			switch e.Ref.Kind {
			case tree.Link:
				words = append(words, e.Name+">"+e.Ref.Target)
			case tree.File:
				words = append(words, fmt.Sprintf("%s:%o", e.Name, e.Ref.Mode))
			case tree.Folder:
				words = append(words, e.Name+"/")
			}
			return nil
		})))
	}
	return strings.Join(words, " ")
}

func TestOnlyWhatIsNewIsAskedAboutAndSent(t *testing.T) {
	r := newRig(t, "", "lib", "clip")
	for i := range 100 {
		r.write(fmt.Sprintf("lib/%d/%d", i/10, i), fmt.Sprint("code ", i))
	}
	r.write("clip", "code 0")
	for _, step := range []struct {
		what        string
		do          func()
		asked, sent int
	}{
		{"at first", func() {}, 112 - 1, 112 - 1}, // the clip is a copy
		{"unchanged", func() {}, 2, 0},
		{"with a new clip", func() { r.write("clip", "new") }, 2, 1},
		{"with a file changed", func() { r.write("lib/3/33", "changed") }, 2 + 10 + 10, 3},
		{"with a file touched", func() { check(t, os.Chtimes(r.dir+"/lib/4/44", time.Time{}, time.Unix(1, 0))) }, 2 + 10 + 10, 2},
		{"after rot", func() { check(t, os.WriteFile(r.stored("code 77"), []byte("rot"), 0o600)) }, 2, 1},
		{"after a sweep of what is held", r.sweep, 2, 0},
	} {
		step.do()
		if sent := len(r.send().Blobs); r.asked != step.asked || sent != step.sent {
			t.Errorf("%s, it asked about %d and sent %d; want %d and %d", step.what, r.asked, sent, step.asked, step.sent)
		}
	}
}

func TestALinkIsFollowedOnlyIfItIsNamed(t *testing.T) {
	r := newRig(t, "", "env", "model", "spool")
	r.write("real/bin/conf", "x")
	check(t, errors.Join(os.Symlink("real", r.dir+"/env"), os.Symlink("/no/python", r.dir+"/real/bin/python"), os.Symlink(r.write("v2", "w"), r.dir+"/model"), os.Mkdir(r.dir+"/spool", 0o755)))
	const want = "env/ env/bin/ env/bin/conf:640 env/bin/python>/no/python model:640 spool/"
	if got := r.describe(r.FromDisk()); got != want {
		t.Errorf("from the disk came %s", got)
	}
	if got := r.describe(r.FromManifest(r.prepare())); got != want {
		t.Errorf("with a manifest came %s", got)
	}
}

func TestOnlyProgramsGainExecutePermission(t *testing.T) {
	for _, c := range []struct {
		named, file, content, run string
		gains                     bool
	}{
		{"a", "a", "#!/bin/sh", "true", true},
		{"a", "a", "\x7fELF", "true", true},
		{"a.sh", "a.sh", "echo", "true", true},
		{"a", "a", "echo", "./a", true},
		{"a b", "a b", "echo", `if true; then X=1 "./a b" | cat; fi`, true},
		{"a b", "a b", "echo", `x=$(exec ./a\ b)`, true},
		{"bin/a", "bin/a", "echo", "bin/a", true},
		{"key", "key", "secret", "ssh -i ./key host", false},
		{"key", "key", "secret", "key; $HOME/../key; /bin/true", false},
		{"lib", "lib/a.py", "#!/usr/bin/python3", "timeout 5 ./lib/a.py", true},
		{"lib", "lib/a.sh", "echo", "#!/usr/bin/python3\nrun(['lib/a.sh'])", true},
		{"lib", "lib/a.sh", "echo", "mylib/a.sh; lib/a.sh.old", false},
		{"lib", "lib/a.so", "\x7fELF", "ls lib/", false},
		{"lib", "lib/a", "echo", "lib/a", false},
	} {
		r := newRig(t, c.run, c.named)
		r.write(c.file, c.content)
		want := map[bool]string{true: ":750", false: ":640"}[c.gains]
		if got := r.describe(r.FromDisk()); !strings.HasSuffix(got, c.file+want) {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func TestTheDigestCoversAllButTimes(t *testing.T) {
	for change, apply := range map[string]func(at string) error{
		"time":    func(at string) error { return os.Chtimes(at, time.Time{}, time.Unix(1, 0)) },
		"name":    func(at string) error { return os.Rename(at, at+"2") },
		"mode":    func(at string) error { return os.Chmod(at, 0o600) },
		"content": func(at string) error { return os.WriteFile(at, []byte("b"), 0o644) },
		"link":    func(at string) error { return os.Symlink("a", at+"2") },
	} {
		r := newRig(t, "", "lib")
		at := r.write("lib/sub/a", "a")
		_, before := r.plan()
		check(t, apply(at))
		_, after := r.plan()
		if same := before.Identity() == after.Identity(); same != (change == "time") {
			t.Errorf("after a change of %s, the same digest is %v", change, same)
		}
		before.Digest, after.Digest = tree.Hash{}, tree.Hash{}
		if before.Identity() == after.Identity() {
			t.Errorf("with no digest, a change of %s does not show", change)
		}
	}
}

func TestAFileThatChangesIsNamed(t *testing.T) {
	for content, isSent := range map[string]bool{"old and more": true, "new": false, "o": false, "": false} {
		r := newRig(t, "", "lib")
		at := r.write("lib/a", "old")
		local, m := r.plan()
		if r.write("lib/a", content); content == "" {
			check(t, os.Remove(at))
		}
		err := local.WriteBlobs(io.Discard, m.Blobs)
		if isSent != (err == nil) || !isSent && (!errors.Is(err, ErrChanged) || !strings.Contains(err.Error(), "lib/a")) {
			t.Errorf("%q gives %v", content, err)
		}
	}
}

func TestWhatIsSweptAfterTheQuestionIsAskedForAgain(t *testing.T) {
	r := newRig(t, "", "lib")
	r.write("lib/a", "a")
	r.send()
	m, content := r.prepare()
	r.Hold.Release()
	r.sweep()
	r.Hold = r.Store.Hold()
	if _, err := r.FromManifest(m, content); !errors.Is(err, ErrSendMissing) {
		t.Errorf("it gives %v", err)
	}
	r.send()
}

// sweeping sweeps a store before each byte that it gives.
type sweeping struct {
	*rig
	content io.Reader
}

func (s sweeping) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	s.sweep()
	return s.content.Read(p[:1])
}

func TestAnUploadIsSafeFromSweeps(t *testing.T) {
	r := newRig(t, "", "model", "lib")
	r.write("model", "m")
	r.write("lib/a", "a")
	r.send()
	r.write("lib/b", "b")
	m, content := r.prepare()
	r.Hold.Release()
	r.Hold = r.Store.Hold(tree.Ref{Kind: tree.File, Blob: tree.BlobOf([]byte("a"))}) // as an earlier workflow would
	if got := r.describe(r.FromManifest(m, sweeping{r, content})); got != "model:640 lib/ lib/a:640 lib/b:640" {
		t.Errorf("it has %s", got)
	}
}

func TestLimitsCountWhatIsNewAndRefuseBeforeReading(t *testing.T) {
	r := newRig(t, "", "model", "clip")
	r.write("model", strings.Repeat("m", 100_000))
	r.write("clip", "1")
	m, _ := r.prepare()
	unread := iotest.ErrReader(errors.New("it was read"))
	r.MaxBytes = 100_000
	_, err := r.FromManifest(m, unread)
	r.refused(err, refusal.TooLarge, "--max-files-size")
	r.MaxBytes, r.spareBytes = 1<<30, 100_001
	_, err = r.FromManifest(m, unread)
	r.refused(err, refusal.DiskFull, "")
	r.spareBytes = 1 << 30
	m, content := r.prepare()
	r.send()
	r.MaxBytes, r.spareBytes = 1, 5000
	r.describe(r.FromManifest(m, content)) // another has sent them meanwhile
	r.write("clip", "2")
	r.send()
}

func TestAWrongManifestIsRefused(t *testing.T) {
	notListing := tree.BlobOf([]byte("a"))
	for _, c := range []struct {
		spoil func(m *Manifest, content *bytes.Buffer)
		kind  refusal.Kind
		words string
	}{
		{func(_ *Manifest, b *bytes.Buffer) { b.Bytes()[0]++ }, refusal.Invalid, "does not match"},
		{func(_ *Manifest, b *bytes.Buffer) { b.Reset() }, refusal.Invalid, "does not match"},
		{func(_ *Manifest, b *bytes.Buffer) { b.WriteString("x") }, refusal.Invalid, "1 more bytes"},
		{func(m *Manifest, _ *bytes.Buffer) { m.Blobs[0].Size = -1 }, refusal.Invalid, "size of -1"},
		{func(m *Manifest, _ *bytes.Buffer) { m.Blobs = append(m.Blobs, tree.Blob{Size: math.MaxInt64}) }, refusal.TooLarge, "limit"},
		{func(m *Manifest, _ *bytes.Buffer) { delete(m.Files, "a") }, refusal.Invalid, "was not sent"},
		{func(m *Manifest, _ *bytes.Buffer) { m.Files["../b"] = m.Files["a"] }, refusal.Invalid, "not among its files"},
		{func(m *Manifest, _ *bytes.Buffer) { m.Files["a"] = tree.Ref{Kind: tree.Link, Target: "b"} }, refusal.Invalid, "as a link"},
		{func(m *Manifest, _ *bytes.Buffer) { m.Files["a"] = tree.Ref{Kind: tree.Folder, Blob: notListing} }, refusal.Invalid, "not a list"},
		{func(m *Manifest, _ *bytes.Buffer) { m.Files["a"] = tree.Ref{Kind: tree.Folder, Within: MaxFiles} }, refusal.TooLarge, "100000 files"},
	} {
		r := newRig(t, "", "a")
		r.write("a", "a")
		m, content := r.prepare()
		c.spoil(m, content)
		_, err := r.FromManifest(m, content)
		r.refused(err, c.kind, c.words)
	}
}

func TestAnUploadThatIsBrokenOffAfterItsLastBlobIsNotTaken(t *testing.T) {
	r := newRig(t, "", "a")
	r.write("a", "a")
	m, content := r.prepare()
	if _, err := r.FromManifest(m, io.MultiReader(content, iotest.ErrReader(io.ErrUnexpectedEOF))); err == nil {
		t.Error("it was")
	}
}

func TestCheckSaysWhatCannotBeSent(t *testing.T) {
	r := newRig(t, "", "lib")
	says := func(want string) {
		t.Helper()
		if _, err := Read(r.Workflow, 3); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	says("w.yaml: files: there is no lib beside")
	check(t, errors.Join(os.Mkdir(r.dir+"/lib", 0o755), syscall.Mkfifo(r.dir+"/lib/pipe", 0o600)))
	says("lib/pipe is not a file")
	check(t, os.Remove(r.dir+"/lib/pipe"))
	r.write("lib/a/b/c", "")
	says("limit of 3 files")
}

func parts(names string) NextFile {
	left := strings.Fields(names)
	return func() (name string, _ io.Reader, _ error) {
		if len(left) == 0 {
			return "", nil, io.EOF
		}
		name, left = left[0], left[1:]
		return name, strings.NewReader(name), nil
	}
}

func TestTheFilesOfAPlainFormArriveExecutable(t *testing.T) {
	r := newRig(t, "", "a", "lib")
	var digest bytes.Buffer
	if got := r.describe(r.FromParts(parts("lib/x/y ./a lib/b"), &digest)); got != "a:755 lib/ lib/b:755 lib/x/ lib/x/y:755" {
		t.Errorf("it has %s", got)
	}
	if digest.String() != `lib/x/y"lib/x/y"7./a"a"3lib/b"lib/b"5` {
		t.Errorf("the digest was given %s, which is not what stored keys were made from", &digest)
	}
	for names, words := range map[string]string{
		"a": `"lib" is among its files`, "b": "not among", "../a": "not among", "/a": "not among", "lib/" + strings.Repeat("d/", 200) + "x": "nest",
		"a a": "twice", "a a/b": "twice", "a/b a": "twice", "lib/b lib/b": "twice", "lib/b lib/b/c": "twice",
	} {
		_, err := r.FromParts(parts(names), io.Discard)
		r.refused(err, refusal.Invalid, words)
	}
	r.spareBytes = 3
	_, err := r.FromParts(parts("a lib"), io.Discard)
	r.refused(err, refusal.DiskFull, "")
	r.Hold = nil
	_, err = r.FromParts(parts("a lib"), io.Discard)
	check(t, err)
	r.MaxBytes = 3
	_, err = r.FromParts(parts("a lib"), io.Discard)
	r.refused(err, refusal.TooLarge, "limit of 3 bytes")
}
