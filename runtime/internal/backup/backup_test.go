package backup

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newFolder returns a data folder, and a backup that was made while it was open. Its workflow, its
// token and its one blob all have the name as their text.
func newFolder(t *testing.T, name string) (root string, archive []byte) {
	root, log := t.TempDir(), slog.New(slog.DiscardHandler)
	state := datadir.StateIn(root)
	check(t, os.MkdirAll(filepath.Join(state, "files", "w"), 0o700))
	for _, file := range []string{"token", "state/tls.pem", "state/files/w/log.0.1"} {
		check(t, os.WriteFile(filepath.Join(root, file), []byte(name), 0o600))
	}
	blobs, err := blob.Open(blob.Config{Dir: state, Log: log})
	check(t, err)
	b, err := blobs.Hold().Put(strings.NewReader(name))
	check(t, err)
	records, err := store.Open(string(store.FileIn(state)), false, log)
	check(t, err)
	defer records.Close()
	own := []tree.Entry{{Name: "f", Ref: tree.Ref{Kind: tree.File, Blob: b}}}
	check(t, records.Try(func(tx *store.Tx) error {
		return tx.AddWorkflow(&store.Workflow{ID: "w", Name: name, RequestHash: []byte{}}, store.Definition{Text: []byte(name), Files: own}, []store.Task{{}})
	}))
	var out bytes.Buffer
	check(t, Write(&out, root, blobs))
	return root, out.Bytes()
}

func filesOf(t *testing.T, root string) map[string]string {
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(filepath.Join(root, name))
			files[name] = string(data)
		}
		return err
	}))
	return files
}

func tarOf(t *testing.T, headers ...tar.Header) []byte {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for _, h := range headers {
		check(t, archive.WriteHeader(&h))
	}
	check(t, errors.Join(archive.Close(), compressed.Close()))
	return out.Bytes()
}

func inflate(compressed []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil
	}
	plain, _ := io.ReadAll(r)
	return plain
}

func TestABadArchiveChangesNothing(t *testing.T) {
	root, good := newFolder(t, "now")
	before := filesOf(t, root)
	bad := [][]byte{
		nil, []byte("text"), tarOf(t), tarOf(t, tar.Header{Name: databaseName, Mode: 0o600}), tarOf(t, tar.Header{Name: "../../../token"}),
		tarOf(t, tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: root}, tar.Header{Name: "up/new"}),
	}
	for at := 20; at < len(good); at += len(good) / 20 {
		flipped := slices.Clone(good)
		flipped[at] ^= 0x10
		bad = append(bad, good[:at])
		if !bytes.Equal(inflate(flipped), inflate(good)) { // some bits of a stream are padding
			bad = append(bad, flipped)
		}
	}
	for i, archive := range append(bad, good[:len(good)-1]) {
		_, err := Restore(bytes.NewReader(archive), root)
		if err == nil || !maps.Equal(before, filesOf(t, root)) {
			t.Fatalf("archive %d gave %v, or has changed the folder", i, err)
		}
	}
}

func wantRestored(t *testing.T, root string) {
	t.Helper()
	files, database := filesOf(t, root), store.FileIn(datadir.StateIn(root))
	for _, name := range []string{"token", "state/tls.pem", "state/files/w/log.0.1", "state/blobs/" + tree.BlobOf([]byte("then")).Hash.String()} {
		if files[name] != "then" {
			t.Errorf("%s holds %q", name, files[name])
		}
	}
	// The token, the key, the log and the blob are still somewhere.
	if kept := slices.DeleteFunc(slices.Collect(maps.Values(files)), func(text string) bool { return text != "now" }); len(kept) != 4 {
		t.Errorf("%d of the files that were there are left", len(kept))
	}
	loss, err := database.Loss()
	check(t, errors.Join(err, database.Check()))
	if loss == nil || !strings.Contains(files[databaseName], "then") {
		t.Errorf("the loss is %v, or the database is not the backup's", loss)
	}
}

func TestARestoreThatIsCutShortAtAnyStepIsFinished(t *testing.T) {
	_, archive := newFolder(t, "then")
	steps := []func(m *mover) error{
		func(m *mover) error { return m.aside.Move(filepath.Join(m.to, databaseName), "verge.db") },
		func(m *mover) error {
			return store.FileIn(datadir.StateIn(m.to)).ReplaceWith(store.FileIn(datadir.StateIn(m.from)), m.aside)
		},
		func(m *mover) error { return m.aside.Move(filepath.Join(m.to, "token"), "token") },
		func(m *mover) error { return m.replace("state/files/w") },
		(*mover).moveAll,
	}
	for done := range len(steps) + 1 {
		root, _ := newFolder(t, "now")
		state := datadir.StateIn(root)
		m := &mover{from: filepath.Join(state, restoredName), to: root, aside: &datadir.Aside{StateDir: state, Cause: "test"}}
		_, found, err := stage(bytes.NewReader(archive), root)
		check(t, errors.Join(err, os.Rename(found, m.from)))
		for _, step := range steps[:done] {
			check(t, step(m))
		}
		_, err = Finish(root)
		check(t, err)
		wantRestored(t, root)
	}
}

func TestAFileThatHasRottedIsNotBackedUp(t *testing.T) {
	root, _ := newFolder(t, "now")
	check(t, os.WriteFile(filepath.Join(root, "state/blobs", tree.BlobOf([]byte("now")).Hash.String()), []byte("rot"), 0o600))
	blobs, err := blob.Open(blob.Config{Dir: datadir.StateIn(root), Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	var out bytes.Buffer
	check(t, Write(&out, root, blobs))
	other := t.TempDir()
	restored, err := Restore(&out, other)
	check(t, err)
	if restored.Workflows != 1 || slices.Contains(slices.Collect(maps.Values(filesOf(t, other))), "rot") {
		t.Errorf("it has restored %+v, or the rot", restored)
	}
}

func TestARestoreReusesWhatIsSoundAndSetsAsideOnlyWhatDiffers(t *testing.T) {
	root, _ := newFolder(t, "now")
	long := strings.Repeat("x", 100_000)
	write := func(name, text string) {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	stat := func(name string) fs.FileInfo {
		info, err := os.Stat(filepath.Join(root, name))
		check(t, err)
		return info
	}
	const same, rotten, linked, newer = "published/p/1/same", "published/p/1/rotten", "published/p/1/linked", "published/p/2/newer"
	content := "state/blobs/" + tree.BlobOf([]byte("now")).Hash.String()
	write(same, long)
	write(rotten, long+"a")
	check(t, os.Link(filepath.Join(root, content), filepath.Join(root, linked)))
	blobs, err := blob.Open(blob.Config{Dir: datadir.StateIn(root), Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	var archive bytes.Buffer
	check(t, Write(&archive, root, blobs))
	before := map[string]fs.FileInfo{same: stat(same), content: stat(content)}
	rottenAt := stat(rotten).ModTime()
	write(rotten, long+"b")
	check(t, os.Chtimes(filepath.Join(root, rotten), rottenAt, rottenAt))
	check(t, os.Chmod(filepath.Join(root, content), 0o400))
	write(newer, "newer")

	restored, err := Restore(&archive, root)
	check(t, err)
	for name, info := range before {
		if !os.SameFile(info, stat(name)) {
			t.Errorf("%s has been written again", name)
		}
	}
	if files := filesOf(t, root); files[rotten] != long+"a" || files[linked] != "now" || stat(linked).Mode() != before[content].Mode() {
		t.Error("the published files are not as they were")
	}
	aside := filesOf(t, restored.SetAside)
	maps.DeleteFunc(aside, func(name, _ string) bool { return strings.HasPrefix(name, "verge.db") })
	if !maps.Equal(aside, map[string]string{rotten: long + "b", newer: "newer"}) {
		t.Errorf("it has set aside %q", slices.Collect(maps.Keys(aside)))
	}
}

func TestARestoreReusesABlobThatIsLentToAView(t *testing.T) {
	root, archive := newFolder(t, "now")
	content := tree.BlobOf([]byte("now"))
	blobs, err := blob.Open(blob.Config{Dir: datadir.StateIn(root), Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	view, release, err := blobs.Views.Open([]tree.Entry{{Name: "f", Ref: tree.Ref{Kind: tree.File, Mode: 0o644, Blob: content}}}, nil)
	check(t, err)
	release()
	lent, err := os.Stat(filepath.Join(view, "f"))
	check(t, err)
	_, err = Restore(bytes.NewReader(archive), root)
	check(t, err)
	restored, err := os.Stat(filepath.Join(root, "state/blobs", content.Hash.String()))
	check(t, err)
	if !os.SameFile(lent, restored) {
		t.Error("the blob has been written again")
	}
}
