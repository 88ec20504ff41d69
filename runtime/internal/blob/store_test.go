package blob

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

func TestContentIsStoredOnce(t *testing.T) {
	r := newRig(t)
	content := noise(1, 10_000)
	var putters sync.WaitGroup
	for range 8 {
		putters.Go(func() { r.put(content) })
	}
	putters.Wait()
	r.wantContent(r.put(nil), nil)
	r.wantFiles(r.blobsDir(), 1)
	r.wantFiles(r.incomingDir(), 0)
	if r.AddedBytes() != 3*4096 {
		t.Errorf("%d bytes were added", r.AddedBytes())
	}
	r.config.Volatile = false
	r.ok(r.Flush())
	r.restart()
	r.wantContent(fileRef(tree.BlobOf(content)), content)
}

func TestWrongOrBrokenContentIsRefused(t *testing.T) {
	r := newRig(t)
	want := tree.BlobOf([]byte("right"))
	for _, content := range []string{"wrong", "righ", "right, and more"} {
		if err := r.hold.PutAs(want, bytes.NewReader([]byte(content))); !errors.Is(err, ErrMismatch) {
			t.Errorf("%q: %v", content, err)
		}
	}
	if _, err := r.hold.Put(io.MultiReader(bytes.NewReader([]byte("right")), iotest.ErrReader(io.ErrUnexpectedEOF))); err == nil {
		t.Error("half an upload was stored")
	}
	r.wantFiles(r.incomingDir(), 0)
	r.wantFiles(r.blobsDir(), 0)
}

func TestAFolderLeavesAsItCame(t *testing.T) {
	for name, take := range map[string]Take{"copy": Copy, "move": Move, "link": HardLink} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			source := r.sample()
			want := describe(source)
			entries := []tree.Entry{{Name: "env", Ref: r.importPath(source, take)}}
			_, err := os.Stat(filepath.Join(source, "model"))
			if (err != nil) != (name == "move") {
				t.Errorf("the source: %v", err)
			}
			r.restart()
			copied, linked := r.folder(), r.folder()
			r.ok(r.CopyOut(entries, copied, nil))
			r.ok(r.LinkOut(entries, linked))
			r.wantFolder(copied+"/env", want)
			r.wantFolder(linked+"/env", want)
			if linkCount(must(os.Stat(copied+"/env/model"))) != 1 || linkCount(must(os.Stat(linked+"/env/model"))) == 1 {
				t.Error("a copy is a link, or a link a copy")
			}
			r.ok(r.Verify(entries[0].Ref))
		})
	}
}

func TestAFileThatChangesIsNotImported(t *testing.T) {
	for _, take := range []Take{Copy, Move} {
		r := newRig(t)
		path := filepath.Join(r.folder(), "f")
		r.ok(os.WriteFile(path, []byte("before"), 0o644))
		scan, ref := r.scan(path)
		r.ok(os.WriteFile(path, []byte("and after"), 0o644))
		if r.hold.Import(scan, take, ref) == nil || must(r.Has(ref.Blob)) {
			t.Error("it was stored under its old hash")
		}
	}
}

func TestAFileWithAnotherNameIsNotMoved(t *testing.T) {
	r := newRig(t)
	path := filepath.Join(r.folder(), "f")
	r.ok(os.WriteFile(path, []byte("before"), 0o644))
	r.ok(os.Link(path, path+"2"))
	ref := r.importPath(path, Move)
	r.ok(os.WriteFile(path+"2", []byte("after"), 0o644))
	r.wantContent(ref, []byte("before"))
}

func TestRotIsNeverRead(t *testing.T) {
	content := noise(1, 50_000)
	damages := map[string]func(r *rig, path string){
		"a bit":   (*rig).rot,
		"emptied": func(r *rig, path string) { r.ok(os.Truncate(path, 0)) },
		"grown":   func(r *rig, path string) { r.ok(os.Truncate(path, 60_000)) },
	}
	for name, damage := range damages {
		for _, restarts := range []bool{false, true} {
			r := newRig(t)
			ref := r.put(content)
			r.wantContent(ref, content)
			damage(r, r.home(ref.Hash))
			if restarts {
				r.restart()
			}
			var read bytes.Buffer
			if err := r.WriteTo(&read, ref.Blob); !errors.Is(err, ErrMissing) || read.Len() > 0 || r.Damaged() != 1 {
				t.Errorf("%s: %d bytes were read: %v", name, read.Len(), err)
			}
			r.wantContent(r.put(content), content)
		}
	}
}

func TestStoringMendsRotThatNobodyHasNoticed(t *testing.T) {
	r := newRig(t)
	content := noise(1, 5000)
	r.rot(r.home(r.put(content).Hash))
	r.restart()
	r.wantContent(r.put(content), content)
}

func TestAWrongSizeHarmsNoSoundBlob(t *testing.T) {
	r := newRig(t)
	ref := r.put([]byte("sound"))
	if must(r.Has(tree.Blob{Hash: ref.Hash, Size: 3})) {
		t.Error("it has a blob of that size")
	}
	r.wantContent(ref, []byte("sound"))
}

func TestAFolderCrossesInPartsInAnyOrder(t *testing.T) {
	from := newRig(t)
	source := from.sample()
	folder := from.importPath(source, Copy)
	for seed := range uint64(20) {
		rng, to := rand.New(rand.NewPCG(seed, 0)), newRig(t)
		to.hold.Add(folder)
		for missing := must(to.Wanted(folder, 3)); len(missing) > 0; missing = must(to.Wanted(folder, 3)) {
			var parts [][]Piece
			for range 2 { // routes, which cut it differently
				size := 1000 + rng.Int64N(60_000)
				for offset := int64(0); len(Cut(missing, offset, size)) > 0; offset += size {
					parts = append(parts, Cut(missing, offset, size))
				}
			}
			rng.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
			for _, pieces := range parts {
				to.ok(to.WritePart(pieces, must(from.ReadPart(pieces))))
				to.sweep()
			}
		}
		out := to.folder()
		to.ok(to.CopyOut([]tree.Entry{{Name: "env", Ref: folder}}, out, nil))
		to.wantFolder(out+"/env", describe(source))
		to.wantFiles(to.incomingDir(), 0)
	}
}

func TestABadPartIsDroppedAndCanComeAgain(t *testing.T) {
	r := newRig(t)
	content := noise(1, 100)
	b := tree.BlobOf(content)
	for _, p := range []Piece{{b, -1, 5}, {b, 98, 5}, {b, 0, 0}, {b, 0, 6}} {
		if err := r.WritePart([]Piece{p}, content[:5]); !errors.Is(err, ErrBadPart) {
			t.Errorf("%+v: %v", p, err)
		}
	}
	r.ok(r.WritePart([]Piece{{b, 0, 50}}, make([]byte, 50)))
	if err := r.WritePart([]Piece{{b, 50, 50}}, content[50:]); !errors.Is(err, ErrMismatch) {
		t.Errorf("it took a damaged part: %v", err)
	}
	r.ok(r.WritePart([]Piece{{b, 50, 50}}, content[50:]))
	r.ok(r.WritePart([]Piece{{b, 0, 50}}, content[:50]))
	r.wantContent(fileRef(b), content)
}

func TestAnAbandonedBlobIsSwept(t *testing.T) {
	r := newRig(t)
	content := noise(1, 100)
	r.ok(r.WritePart([]Piece{{tree.BlobOf(content), 0, 50}}, content[:50]))
	r.wantFiles(r.incomingDir(), 1)
	r.sweep()
	r.wantFiles(r.incomingDir(), 0)
}

func TestABlobGoesOnFromItsUnbrokenStartAfterARestart(t *testing.T) {
	r := newRig(t)
	content := noise(1, 100)
	b := tree.BlobOf(content)
	r.ok(r.WritePart([]Piece{{b, 60, 10}}, content[60:70]))
	r.ok(r.WritePart([]Piece{{b, 0, 50}}, content[:50]))
	if got := must(r.Wanted(fileRef(b), 9)); !slices.Equal(got, []Piece{{b, 50, 10}, {b, 70, 30}}) {
		t.Errorf("it wants %v", got)
	}
	r.ok(os.WriteFile(r.temporary(), content, 0o600))
	again := must(Open(r.config))
	r.wantFiles(r.incomingDir(), 1)
	if got := must(again.Wanted(fileRef(b), 9)); !slices.Equal(got, []Piece{{b, 50, 50}}) {
		t.Errorf("after a restart it wants %v", got)
	}
	r.ok(again.WritePart([]Piece{{b, 50, 50}}, content[50:]))
	r.wantContent(fileRef(b), content)
	r.wantFiles(r.incomingDir(), 0)
}
