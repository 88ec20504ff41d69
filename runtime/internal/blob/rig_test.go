package blob

import (
	"bytes"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

type rig struct {
	*testing.T
	*Store
	dir  string
	hold *Hold
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t}
	r.dir = r.folder()
	r.restart()
	return r
}

// folder is TempDir for what may become read-only.
func (r *rig) folder() string {
	dir := r.TempDir()
	r.Cleanup(func() { durable.RemoveAll(dir) })
	return dir
}

// restart is also a kill, since a store has nothing to close.
func (r *rig) restart() {
	r.Store = must(Open(Config{Dir: r.dir, Volatile: true, Log: slog.New(slog.DiscardHandler)}))
	r.hold = r.Hold()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func noise(seed uint64, size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data))
	return data
}

func fileRef(b tree.Blob) tree.Ref {
	return tree.Ref{Kind: tree.File, Mode: 0o644, ModTime: 1e18, Blob: b}
}

func (r *rig) put(content []byte) tree.Ref {
	return fileRef(must(r.hold.Put(bytes.NewReader(content))))
}

func (r *rig) wantContent(ref tree.Ref, want []byte) {
	r.Helper()
	var got bytes.Buffer
	r.ok(r.WriteTo(&got, ref.Blob))
	if !bytes.Equal(got.Bytes(), want) {
		r.Fatalf("%s has other content", ref.Hash)
	}
}

func (r *rig) wantFiles(dir string, want int) {
	r.Helper()
	if got := must(os.ReadDir(dir)); len(got) != want {
		r.Fatalf("%s holds %v; want %d files", filepath.Base(dir), got, want)
	}
}

// sample makes a folder with all that a venv has, and some read-only parts.
func (r *rig) sample() string {
	top := filepath.Join(r.folder(), "env")
	for _, dir := range []string{"bin", "empty", "locked/deep"} {
		r.ok(os.MkdirAll(filepath.Join(top, dir), 0o755))
	}
	for name, mode := range map[string]fs.FileMode{"bin/run": 0o755, "model": 0o444, "locked/deep/secret": 0o400} {
		r.ok(os.WriteFile(filepath.Join(top, name), noise(uint64(len(name)), 100_000), mode))
	}
	for _, name := range []string{"twin", "bin/twin"} {
		r.ok(os.WriteFile(filepath.Join(top, name), []byte("the same"), 0o644))
	}
	r.ok(os.WriteFile(filepath.Join(top, "nothing"), nil, 0o644))
	r.ok(os.Symlink("run", filepath.Join(top, "bin/link")))
	r.ok(os.Chtimes(filepath.Join(top, "twin"), time.Time{}, time.Unix(1e9, 5)))
	r.ok(os.Chmod(filepath.Join(top, "locked/deep"), 0o555))
	r.ok(os.Chmod(filepath.Join(top, "locked"), 0o555))
	return top
}

func (r *rig) scan(path string) (*tree.Scan, tree.Ref) {
	scan := &tree.Scan{}
	ref, root, err := scan.AddPath(path)
	r.ok(err)
	r.Cleanup(func() { root.Close() })
	return scan, ref
}

func (r *rig) importPath(path string, take Take) tree.Ref {
	r.Helper()
	scan, ref := r.scan(path)
	r.ok(r.hold.Import(scan, take, ref))
	return ref
}

// describe lists all that a task could see of a folder, without package tree.
func describe(top string) string {
	var text strings.Builder
	must(0, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.ReadFile(path)
		target, _ := os.Readlink(path)
		fmt.Fprintln(&text, path[len(top):], info.Mode(), info.ModTime().UnixNano(), target, tree.BlobOf(content).Hash)
		return nil
	}))
	return text.String()
}

func (r *rig) wantFolder(path, want string) {
	r.Helper()
	if got := describe(path); got != want {
		r.Fatalf("it holds\n%swant\n%s", got, want)
	}
}

// rot changes a byte. It keeps the file's size and its modification time, as a bad card does.
func (r *rig) rot(path string) {
	before := must(stampOf(path))
	info := must(os.Stat(path))
	content := must(os.ReadFile(path))
	content[len(content)/2] ^= 1
	r.ok(os.Chmod(path, 0o600))
	r.ok(os.WriteFile(path, content, 0))
	r.ok(os.Chtimes(path, time.Time{}, info.ModTime()))
	r.ok(os.Chmod(path, info.Mode()))
	for must(stampOf(path)) == before { // the kernel's clock for files is coarse
		r.ok(os.Chmod(path, info.Mode()))
	}
}

func (r *rig) sweep(keep ...tree.Ref) {
	c := r.Census()
	defer c.Close()
	c.Add(keep...)
	must(c.Sweep())
}
