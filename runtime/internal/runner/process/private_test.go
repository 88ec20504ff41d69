package process

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/verge-runtime/verge/runtime/internal/datadir"
)

func TestWhatANeighbourKeepsIsPrivateWhileItsFolderLasts(t *testing.T) {
	r := newRig(t)
	list := filepath.Join(r.shared, "list")
	newEstate := func() estate {
		dir, err := datadir.Open(t.TempDir(), nil)
		r.check(err)
		r.check(dir.Close())
		e := estate{Format: estateFormat, DataDir: dir.Root, Secrets: dir.Secrets()}
		r.check(e.addTo(list))
		return e
	}
	p := &private{own: newEstate(), list: list}
	want := func(paths ...string) {
		t.Helper()
		if got := p.paths(); !slices.Equal(got, append(paths, list)) {
			t.Errorf("got %q, want %q", got, paths)
		}
	}
	want(p.own.DataDir)

	other := newEstate()
	other.Secrets = resolve(t.TempDir())
	r.check(other.addTo(list))
	key := filepath.Join(resolve(t.TempDir()), "key")
	r.check(os.WriteFile(key, nil, 0o600))
	r.check(os.Symlink(key, filepath.Join(other.Secrets, "KEY")))
	r.check(os.Symlink("/", filepath.Join(other.Secrets, "NO_FILE")))
	want(p.own.DataDir, other.DataDir, other.Secrets, key)

	r.check(os.RemoveAll(datadir.StateIn(other.DataDir)))
	want(p.own.DataDir)
}
