package depot

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write makes files in a new folder, each with its name as its content.
func write(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(name), 0o644))
	}
	return dir
}

func digest(t *testing.T, path string) string {
	sum, err := Digest(path)
	check(t, err)
	return sum
}

func read(t *testing.T, stored string, offset, size int64) *Part {
	p, err := Read(stored, offset, size)
	check(t, err)
	return p
}

func TestPartsMayComeInAnyOrderAndTwice(t *testing.T) {
	dir := write(t, "a program", "folder/a", "folder/sub/b")
	check(t, os.Chmod(filepath.Join(dir, "a program"), 0o755))
	for name, size := range map[string]int64{"a program": 2, "folder": 1000} {
		stored := filepath.Join(dir, name)
		in := &Incoming{Partial: filepath.Join(t.TempDir(), "partial")}
		for offset := (read(t, stored, 0, 0).Total - 1) / size * size; offset >= 0; offset -= size {
			for range 2 {
				complete, err := in.Write(read(t, stored, offset, size))
				if err != nil || complete != (offset == 0) {
					t.Fatalf("%s at %d: complete is %v, with error %v", name, offset, complete, err)
				}
			}
		}
		ready, err := in.Seal()
		check(t, err)
		copied := filepath.Join(filepath.Dir(in.Partial), "copy")
		check(t, Keep(ready, copied))
		if digest(t, copied) != digest(t, stored) {
			t.Errorf("the copy of %s differs", name)
		}
	}
}

func TestADamagedOrMissingPartNeverMakesAWholeFile(t *testing.T) {
	stored := filepath.Join(write(t, "12345678"), "12345678")
	in := &Incoming{Partial: filepath.Join(t.TempDir(), "partial")}
	flipped := read(t, stored, 0, 8)
	flipped.Data[0]++
	tooLong := read(t, stored, 0, 8)
	tooLong.Offset = 1
	for _, p := range []*Part{flipped, tooLong} {
		if _, err := in.Write(p); !errors.Is(err, ErrDamaged) {
			t.Errorf("%+v ended with %v", p, err)
		}
	}
	for _, p := range []*Part{read(t, stored, 0, 6), read(t, stored, 2, 2)} {
		if complete, err := in.Write(p); complete || err != nil {
			t.Errorf("with parts that overlap, complete is %v, with error %v", complete, err)
		}
	}
}

func TestADigestCoversAllButTimes(t *testing.T) {
	want := digest(t, write(t, "a"))
	for change, apply := range map[string]func(path string) error{
		"time":    func(path string) error { return os.Chtimes(path, time.Time{}, time.Unix(1, 0)) },
		"name":    func(path string) error { return os.Rename(path, path+"2") },
		"mode":    func(path string) error { return os.Chmod(path, 0o755) },
		"content": func(path string) error { return os.WriteFile(path, []byte("b"), 0o644) },
	} {
		dir := write(t, "a")
		check(t, apply(filepath.Join(dir, "a")))
		if same := digest(t, dir) == want; same != (change == "time") {
			t.Errorf("after a change of %s, the same digest is %v", change, same)
		}
	}
}

func TestUnpackWritesNoLinkAndNothingOutside(t *testing.T) {
	for _, header := range []tar.Header{{Name: "../outside"}, {Name: "link", Typeflag: tar.TypeSymlink, Linkname: ".."}} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		check(t, errors.Join(w.WriteHeader(&header), w.Close()))
		dir := filepath.Join(t.TempDir(), "out")
		_, err := Unpack(&archive, dir)
		if _, absent := os.Lstat(filepath.Join(dir, header.Name)); err == nil || absent == nil {
			t.Errorf("%s was taken", header.Name)
		}
	}
}

func TestMatchesThatWouldClashAreSetAside(t *testing.T) {
	entries, err := Arrange([]Output{
		{Entry: Entry{Name: ".", Stored: write(t, "a.png", "sub/b.png")}, Pattern: true, Aside: "first"},
		{Entry: Entry{Name: ".", Stored: write(t, "a.png", "c.png")}, Pattern: true, Aside: "second"},
		{Entry: Entry{Name: "second"}},
	})
	check(t, err)
	var names []string
	for _, e := range entries {
		names = append(names, e.Name)
	}
	if got := strings.Join(names, " "); got != "second a.png sub/b.png second~/a.png second~/c.png" {
		t.Errorf("they are at %s", got)
	}
}
