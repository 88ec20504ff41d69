package blob

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

func TestSharedContentCountsOnce(t *testing.T) {
	r := newRig(t)
	env, _ := r.env()
	model := r.put(noise(uint64(len("model")), 100_000))
	c := r.Census()
	defer c.Close()
	got := []int64{c.Add(model), c.Add(env.Ref), c.Add(env.Ref), c.Remove(model), c.Remove(env.Ref), c.Remove(env.Ref), c.Bytes()}
	all := r.AddedBytes()
	if want := []int64{102_400, all - 102_400, 0, 0, 0, all, 0}; !slices.Equal(got, want) {
		t.Errorf("it counts %v; want %v", got, want)
	}
}

func TestASweepTakesOnlyWhatIsNeitherCountedNorHeld(t *testing.T) {
	r := newRig(t)
	env, _ := r.env()
	held, heldLater, heldEarlier, used := r.put([]byte("a")), r.put([]byte("b")), r.put([]byte("c")), r.put([]byte("d"))
	unused := r.put([]byte("e"))
	r.ok(os.WriteFile(filepath.Join(r.blobsDir(), "notes"), nil, 0o600))
	r.hold.Release()
	r.Hold(held)
	earlier := r.Hold(heldEarlier)
	c := r.Census()
	earlier.Release() // its record may have come after the census read that table
	r.Hold(heldLater).Release()
	r.ok(r.Verify(used))
	c.Add(env.Ref)
	freed := must(c.Sweep())
	c.Close()
	for _, ref := range []tree.Ref{env.Ref, held, heldLater, heldEarlier, used} {
		r.ok(r.Verify(ref))
	}
	if freed != 4096 || must(r.Has(unused.Blob)) || !exists(filepath.Join(r.blobsDir(), "notes")) {
		t.Errorf("it freed %d bytes", freed)
	}
}

func TestAFileWithTheBytesOfAListingKeepsNoFolder(t *testing.T) {
	r := newRig(t)
	env, _ := r.env()
	r.hold.Release()
	r.sweep(fileRef(env.Ref.Blob), env.Ref)
	r.ok(r.Verify(env.Ref))
	r.sweep(fileRef(env.Ref.Blob))
	r.wantFiles(r.blobsDir(), 1)
}

func TestTheFilesOfADamagedListingCanBeSetAside(t *testing.T) {
	r := newRig(t)
	env, _ := r.env()
	stored := len(must(os.ReadDir(r.blobsDir())))
	r.hold.Release()
	r.rot(r.home(env.Ref.Hash))
	c := r.Census()
	defer c.Close()
	c.Add(env.Ref)
	if got := c.Unreadable(); !slices.Equal(got, []tree.Ref{env.Ref}) {
		t.Errorf("unreadable: %v", got)
	}
	aside := filepath.Join(r.dir, "aside")
	must(c.SetAside(aside))
	r.wantFiles(aside, stored-1)
}

func TestAListingThatCannotBeReadForNowStopsTheSweep(t *testing.T) {
	r := newRig(t)
	env, _ := r.env()
	r.hold.Release()
	home := r.home(env.Ref.Hash)
	r.ok(os.Rename(home, home+".away"))
	r.ok(os.Symlink(home, home)) // opening it fails, and not for damage
	c := r.Census()
	c.Add(env.Ref)
	if _, err := c.Sweep(); err == nil {
		t.Error("it swept")
	}
	c.Close()
	r.ok(os.Rename(home+".away", home))
	r.ok(r.Verify(env.Ref))
}

// A listing that arrives between Add and Remove must not take away the uses that others have of its files.
func TestAListingThatComesLateUncountsNothing(t *testing.T) {
	r := newRig(t)
	env, _ := r.env()
	content := noise(uint64(len("model")), 100_000)
	model := r.put(content)
	r.hold.Release()
	home := r.home(env.Ref.Hash)
	r.ok(os.Rename(home, home+".away"))
	c := r.Census()
	c.Add(model, env.Ref)
	r.ok(os.Rename(home+".away", home))
	c.Remove(env.Ref)
	must(c.Sweep())
	c.Close()
	r.wantContent(model, content)
}

func TestAFolderThatIsBeingImportedIsSafeFromACensusThatCouldNotListIt(t *testing.T) {
	r := newRig(t)
	scan, folder := r.scan(r.sample())
	r.put(noise(uint64(len("model")), 100_000))
	r.hold.Release()
	hold := r.Hold(folder)
	c := r.Census()
	c.AddHeld()
	r.ok(hold.Import(scan, Copy, folder))
	must(c.Sweep())
	c.Close()
	r.ok(r.Verify(folder))
}

func TestSweepsRaceWithHoldsAndViews(t *testing.T) {
	r := newRig(t)
	var recordsMu sync.Mutex
	records := map[int]tree.Ref{}
	var done atomic.Bool
	var sweeper, workers sync.WaitGroup
	sweeper.Go(func() {
		for !done.Load() {
			c := r.Census()
			recordsMu.Lock()
			for _, ref := range records {
				c.Add(ref)
			}
			recordsMu.Unlock()
			must(c.Sweep())
			c.Close()
		}
	})
	work := func(worker, round int) error {
		dir := filepath.Join(r.dir, fmt.Sprint("task", worker, "-", round))
		must(0, os.MkdirAll(dir+"/sub", 0o755))
		for i, name := range []string{"a", "sub/b", "sub/c"} {
			must(0, os.WriteFile(filepath.Join(dir, name), noise(uint64((round+i*worker)%7), 70_000), 0o644))
		}
		scan := &tree.Scan{}
		ref, root, err := scan.AddPath(dir)
		must(0, err)
		defer root.Close()
		want := describe(dir)
		hold := r.Hold()
		if err := hold.Import(scan, Move, ref); err != nil {
			return err
		}
		view, release, err := r.Views.Open([]tree.Entry{{Name: "in", Ref: ref}}, nil)
		if err != nil {
			return err
		}
		if describe(view+"/in") != want {
			return fmt.Errorf("the view differs from\n%s", want)
		}
		release()
		recordsMu.Lock()
		records[worker] = ref
		recordsMu.Unlock()
		hold.Release()
		return tree.Walk(r.Store, tree.Entry{Ref: ref}, func(e tree.Entry) error { return r.WriteTo(&bytes.Buffer{}, e.Ref.Blob) })
	}
	for worker := range 4 {
		workers.Go(func() {
			for round := range 40 {
				if err := work(worker, round); err != nil {
					t.Errorf("worker %d, round %d: %v", worker, round, err)
				}
			}
		})
	}
	workers.Wait()
	done.Store(true)
	sweeper.Wait()
	if r.Damaged() != 0 {
		t.Errorf("%d blobs were taken for damaged", r.Damaged())
	}
}
