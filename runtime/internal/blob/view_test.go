package blob

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

func (r *rig) view(entries ...tree.Entry) (dir string, release func()) {
	r.Helper()
	dir, release, err := r.Views.Open(entries, nil)
	r.ok(err)
	return dir, release
}

// env stores the sample.
func (r *rig) env() (entry tree.Entry, description string) {
	source := r.sample()
	return tree.Entry{Name: "env", Ref: r.importPath(source, Copy)}, describe(source)
}

func inode(path string) uint64 { return must(stampOf(path)).inode }

func TestAViewBorrowsItsFiles(t *testing.T) {
	r := newRig(t)
	env, want := r.env()
	model := tree.BlobOf(noise(uint64(len("model")), 100_000))
	stored := inode(r.home(model.Hash))
	for range 2 {
		dir, release := r.view(env)
		r.wantFolder(dir+"/env", want)
		if inode(dir+"/env/model") != stored || linkCount(must(os.Stat(dir+"/env/model"))) != 1 || r.Views.CopiedBytes() != 4096 {
			t.Errorf("the model is a copy or has two names; %d bytes were copied", r.Views.CopiedBytes())
		}
		r.ok(r.Verify(env.Ref))
		release()
		r.restart()
	}
	r.ok(r.Views.DropCopies())
	r.wantFiles(r.viewsDir(), 0)
	r.ok(r.Verify(env.Ref))
}

func TestALargeFileIsRecalledOnlyFromAnIdleView(t *testing.T) {
	r := newRig(t)
	content := noise(1, 200_000)
	model := r.put(content)
	stored := inode(r.home(model.Hash))
	first, release := r.view(tree.Entry{Name: "a", Ref: model})
	second, _ := r.view(tree.Entry{Name: "b", Ref: model})
	if inode(first+"/a") != stored || tree.BlobOf(must(os.ReadFile(second+"/b"))) != model.Blob {
		t.Error("a view that is in use has lost its file")
	}
	release()
	third, _ := r.view(tree.Entry{Name: "c", Ref: model})
	if inode(third+"/c") != stored {
		t.Error("it was copied again")
	}
	r.wantContent(model, content)
}

func TestRotInAViewIsNeverShown(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		r := newRig(t)
		env, want := r.env()
		dir, release := r.view(env)
		release()
		r.rot(dir + "/env/locked/deep/secret")
		if restarts {
			r.restart()
		}
		if _, _, err := r.Views.Open([]tree.Entry{env}, nil); !errors.Is(err, ErrMissing) {
			t.Fatalf("the view: %v", err)
		}
		r.put(noise(uint64(len("locked/deep/secret")), 100_000))
		dir, _ = r.view(env)
		r.wantFolder(dir+"/env", want)
	}
}

func TestALentFileThatHasRottedCanBeStoredAgain(t *testing.T) {
	r := newRig(t)
	env, want := r.env()
	dir, release := r.view(env)
	release()
	r.rot(dir + "/env/locked/deep/secret")
	r.put(noise(uint64(len("locked/deep/secret")), 100_000))
	r.ok(r.Verify(env.Ref))
	dir, _ = r.view(env)
	r.wantFolder(dir+"/env", want)
}

func TestADamagedCopyInAViewIsMadeAgain(t *testing.T) {
	r := newRig(t)
	env, want := r.env()
	dir, release := r.view(env)
	release()
	r.rot(dir + "/env/twin")
	r.restart()
	dir, _ = r.view(env)
	r.wantFolder(dir+"/env", want)
}

// A kill leaves some of the files in the view, some at home, perhaps half a copy, and perhaps half a list.
func TestAKillWhileAViewIsBuiltOrDissolvedLosesNothing(t *testing.T) {
	for seed := range uint64(40) {
		rng, r := rand.New(rand.NewPCG(seed, 0)), newRig(t)
		env, want := r.env()
		dir, _ := r.view(env)
		unlock(dir)
		for _, hash := range r.Views.byKey[tree.BlobOf(tree.Format([]tree.Entry{env})).Hash].loans {
			if rng.IntN(2) == 0 {
				r.ok(os.Rename(r.lent[hash].path, r.home(hash)))
			}
		}
		r.ok(os.Truncate(dir+"/env/twin", rng.Int64N(9)))
		if rng.IntN(3) == 0 {
			r.ok(os.Truncate(filepath.Join(dir, "../entries"), rng.Int64N(40)))
		}
		r.restart()
		r.ok(r.Verify(env.Ref))
		dir, _ = r.view(env)
		r.wantFolder(dir+"/env", want)
	}
}

func TestACutCopyIsNotTakenForTheBlobThatAnotherViewHas(t *testing.T) {
	for seed := range uint64(8) { // either view may be found first
		r := newRig(t)
		content := noise(seed, 1000)
		ref := r.put(content)
		r.view(tree.Entry{Name: "lent", Ref: ref})
		second, _ := r.view(tree.Entry{Name: "copy", Ref: ref})
		r.ok(os.Truncate(second+"/copy", 10))
		r.restart()
		r.wantContent(ref, content)
	}
}

func TestASweepDissolvesOnlyIdleViewsOfWhatHasGone(t *testing.T) {
	r := newRig(t)
	env, want := r.env()
	other := r.put([]byte("other"))
	dir, release := r.view(env)
	_, releaseOther := r.view(tree.Entry{Name: "other", Ref: other})
	releaseOther()
	r.hold.Release()
	r.sweep(other)
	r.wantFolder(dir+"/env", want)
	r.wantFiles(r.viewsDir(), 2)
	release()
	r.sweep()
	r.wantFiles(r.viewsDir(), 0)
	r.wantFiles(r.blobsDir(), 0)
}

// Root passes through read-only folders and unreadable files, so it would miss what stops any other user.
func TestAllHoldsForAnotherUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("the other tests have run as another user")
	}
	dir := must(os.MkdirTemp("", "blob"))
	defer os.RemoveAll(dir)
	must(0, os.Chmod(dir, fs.ModePerm))
	must(0, os.WriteFile(dir+"/test", must(os.ReadFile(must(os.Executable()))), 0o755))
	cmd := exec.Command(dir + "/test")
	cmd.Dir, cmd.Env = dir, []string{"TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
