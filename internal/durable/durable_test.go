package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	holds := func(want string, wantMode fs.FileMode) {
		t.Helper()
		data, err := os.ReadFile(path)
		check(t, err)
		info, err := os.Stat(path)
		check(t, err)
		entries, err := os.ReadDir(dir)
		check(t, err)
		if string(data) != want || info.Mode() != wantMode || len(entries) != 1 {
			t.Errorf("it holds %q with mode %v, among %d files", data, info.Mode(), len(entries))
		}
	}
	check(t, os.WriteFile(filepath.Join(dir, ".file.partial"), []byte("left by a crash"), 0o600))
	check(t, WriteFile(path, []byte("old"), 0o640))
	holds("old", 0o640)

	err := Replace(path, 0o600, func(f *os.File) error {
		_, err := f.WriteString("half")
		return errors.Join(err, syscall.ENOSPC)
	})
	if !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a failed write ended with %v", err)
	}
	holds("old", 0o640)

	check(t, WriteFile(path, []byte("new"), 0o600))
	holds("new", 0o600)
}

func TestCreateMakesAFolderOnlyForANewFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "file")
	if _, err := Create(path, os.O_WRONLY); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening a missing file ended with %v", err)
	}
	if err := SyncTree(filepath.Dir(path)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("flushing its missing folder ended with %v", err)
	}
	f, err := Create(path, os.O_WRONLY|os.O_CREATE)
	check(t, err)
	defer f.Close()
	check(t, SyncTree(filepath.Dir(path)))
	info, err := f.Stat()
	check(t, err)
	if info.Mode() != 0o600 {
		t.Errorf("its mode is %v", info.Mode())
	}
}

func TestRemoveAllTakesLockedFoldersAndFollowsNoLink(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "task")
	outside := t.TempDir()
	check(t, os.WriteFile(filepath.Join(outside, "kept"), nil, 0o600))
	check(t, os.MkdirAll(filepath.Join(dir, "locked", "inner"), 0o700))
	check(t, os.Symlink(outside, filepath.Join(dir, "locked", "link")))
	check(t, os.Chmod(filepath.Join(dir, "locked"), 0))
	RemoveAll(dir)
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder is left: %v", err)
	}
	_, err := os.Stat(filepath.Join(outside, "kept"))
	check(t, err)
}

func TestOneFileThatCannotBeWrittenChangesNone(t *testing.T) {
	dir := t.TempDir()
	check(t, WriteFiles(dir, []File{{"a", []byte("old")}}, 0o600))
	if WriteFiles(dir, []File{{"a", []byte("new")}, {"no-folder/b", nil}}, 0o600) == nil {
		t.Fatal("a file was written into a folder that is not there")
	}
	text, err := os.ReadFile(filepath.Join(dir, "a"))
	check(t, err)
	left, err := os.ReadDir(dir)
	check(t, err)
	if string(text) != "old" || len(left) != 1 {
		t.Errorf("a holds %q, and the folder %v", text, left)
	}
}
