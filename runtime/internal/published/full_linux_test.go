//go:build system

package published

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// A small file system gets room for one more name at each try, so that it fills at every step in turn.
func TestAFullDiskLeavesNoHalfEntry(t *testing.T) {
	r := newRig(t)
	disk := t.TempDir()
	r.check(syscall.Mount("tmpfs", disk, "tmpfs", 0, "nr_inodes=40"))
	t.Cleanup(func() { r.check(syscall.Unmount(disk, 0)) })
	r.config.Dir = filepath.Join(disk, "published")
	r.openBlobs(disk)
	r.open()
	results := []tree.Entry{{Name: "a", Ref: r.results[0].Ref}, {Name: "sub/b", Ref: r.results[0].Ref}}
	ballast := func(i int) string { return filepath.Join(disk, fmt.Sprint(i)) }
	count := 0
	for os.WriteFile(ballast(count), nil, 0o644) == nil {
		count++
	}
	for freed := range count {
		_, err := r.Publish(&r.to, "w", noon, results, r.hold, filepath.Join(disk, "staging"))
		if err == nil {
			if files, _ := filepath.Glob(filepath.Join(r.config.Dir, "seen/*/sub/b")); len(files) != 1 || freed == 0 {
				t.Errorf("with room for %d names it published %q", freed, files)
			}
			return
		}
		if entries, _ := filepath.Glob(filepath.Join(r.config.Dir, "seen/*")); !errors.Is(err, syscall.ENOSPC) || len(entries) > 0 {
			t.Fatalf("with room for %d names it failed with %v, and left %q", freed, err, entries)
		}
		r.check(os.Remove(ballast(freed)))
	}
	t.Error("it never had room")
}
