package datadir

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOneProcessHasAFolderAtATime(t *testing.T) {
	root := filepath.Join(t.TempDir(), "data")
	first, err := Open(root, nil)
	check(t, err)
	if _, err := Open(root, nil); !strings.Contains(fmt.Sprint(err), "another gateway or agent is using") {
		t.Errorf("a second Open ended with %v", err)
	}
	check(t, first.Close())
	second, err := Open(root, nil)
	check(t, err)
	check(t, second.Close())
}

func TestOpenClosesTheStateToOthers(t *testing.T) {
	root := t.TempDir()
	check(t, os.Mkdir(StateIn(root), 0o755))
	d, err := Open(root, nil)
	check(t, err)
	defer d.Close()
	for path, want := range map[string]fs.FileMode{d.State(): 0o700, d.Secrets(): 0o700, d.Work: 0o711} {
		info, err := os.Stat(path)
		check(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has the mode %v, want %v", path, info.Mode().Perm(), want)
		}
	}
}

func TestAWorkFolderThatIsALinkIsRefused(t *testing.T) {
	root := t.TempDir()
	check(t, os.Symlink(t.TempDir(), filepath.Join(root, "work")))
	if _, err := Open(root, nil); !strings.Contains(fmt.Sprint(err), "is not a folder of this user's") {
		t.Errorf("Open ended with %v", err)
	}
}

func TestClearWorkRemovesOnlyWhatVergeMade(t *testing.T) {
	d, err := Open(t.TempDir(), nil)
	check(t, err)
	defer d.Close()
	for _, name := range []string{NewID() + ".0.1", NewID() + ".0.0." + NewID(), "notes"} {
		check(t, os.MkdirAll(filepath.Join(d.Work, name, "inner"), 0o700))
	}
	d.ClearWork()
	left, err := os.ReadDir(d.Work)
	check(t, err)
	if len(left) != 1 || left[0].Name() != "notes" {
		t.Errorf("left are %v", left)
	}
}

func TestDiskBytesCountsWholeBlocks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for size, want := range map[int]int64{0: 0, 1: 4096, 4096: 4096, 4097: 8192} {
		check(t, os.WriteFile(path, make([]byte, size), 0o600))
		if got := DiskBytes(path); got != want {
			t.Errorf("%d bytes take %d, want %d", size, got, want)
		}
	}
}
