package datadir

import (
	"os"
	"slices"
	"testing"
)

func TestNeighboursFindEachOtherWhileTheirFoldersLast(t *testing.T) {
	list := t.TempDir()
	first := &Neighbours{Dir: list}
	var roots []string
	for _, n := range []*Neighbours{first, {Dir: list}} {
		dir, err := Open(t.TempDir(), nil)
		if err != nil || n.Add(dir.Root) != nil || n.Add(dir.Root) != nil || dir.Close() != nil {
			t.Fatal("a folder could not be listed", err)
		}
		roots = append(roots, dir.Root)
		if got := slices.Sorted(slices.Values(first.Roots())); !slices.Equal(got, roots) {
			t.Errorf("found %q, want %q", got, roots)
		}
	}
	if err := os.RemoveAll(StateIn(roots[0])); err != nil {
		t.Fatal(err)
	}
	if got := (&Neighbours{Dir: list}).Roots(); !slices.Equal(got, roots[1:]) {
		t.Errorf("once the first is no data folder, found %q", got)
	}
}
