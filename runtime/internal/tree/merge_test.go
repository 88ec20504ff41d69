package tree

import (
	"errors"
	"maps"
	"path"
	"testing"
)

// flat is Merger's naive twin: every path, with each folder as an empty one.
type flat map[string]Ref

func flatten(t *testing.T, l Lister, entries ...Entry) flat {
	f := flat{}
	for _, e := range walked(t, l, entries...) {
		if e.Ref.Kind == Folder {
			e.Ref = Ref{Kind: Folder, Mode: e.Ref.Mode, ModTime: e.Ref.ModTime}
		}
		if !f[e.Name].IsZero() {
			t.Fatalf("%s comes twice", e.Name)
		}
		f[e.Name] = e.Ref
	}
	return f
}

// add reports whether it could. The first to bring a folder decides its mode and its time.
func (f flat) add(added flat, name string) bool {
	for name != "." {
		name = path.Dir(name)
		added[name] = EmptyFolder
	}
	for name, ref := range added {
		if !f[name].IsZero() && (f[name].Kind != Folder || ref.Kind != Folder) {
			return false
		}
	}
	for name, ref := range added {
		if f[name].IsZero() {
			f[name] = ref
		}
	}
	return true
}

func TestAMergerAgreesWithItsNaiveTwin(t *testing.T) {
	outcomes := map[bool]int{}
	for seed := range 500 {
		g := newGrower(t, seed, "a", "a.b", "b", "c", "\xff")
		m, want := NewMerger(g), flat{".": EmptyFolder}
		for range 6 {
			e := Entry{".", g.ref(2)}
			for range g.random.IntN(4) {
				e.Name = path.Join(e.Name, g.name())
			}
			fits := want.add(flatten(t, g, e), e.Name)
			outcomes[fits]++
			err := m.Add(e)
			if _, clashes := errors.AsType[Clash](err); clashes == fits || fits && err != nil {
				t.Fatalf("seed %d: adding %v gives %v", seed, e, err)
			}
		}
		folder, err := m.Folder(g.KeepListing)
		check(t, err)
		if got := flatten(t, g, Entry{".", folder}); !maps.Equal(got, want) {
			t.Fatalf("seed %d: the folder has %v, want %v", seed, got, want)
		}
		entries := m.Entries()
		if got := flatten(t, g, append(entries, Entry{".", EmptyFolder})...); !maps.Equal(got, want) {
			t.Fatalf("seed %d: the entries have %v, want %v", seed, got, want)
		}
		made := map[string]bool{".": true}
		for _, e := range entries {
			if !made[path.Dir(e.Name)] {
				t.Fatalf("seed %d: %s comes before its folder", seed, e.Name)
			}
			made[e.Name] = true
		}
	}
	if outcomes[true] < 500 || outcomes[false] < 500 {
		t.Errorf("too few of one outcome: %v", outcomes)
	}
}

func TestAFolderThatMeetsNoOtherIsNotOpened(t *testing.T) {
	large := newGrower(t, 0).folderOf(Entry{"a", EmptyFolder})
	entries, err := Merge(&Scan{}, []Entry{{"lib/one", large}, {"lib/two", large}}) // which has no listing to give
	if err != nil || len(entries) != 3 || entries[2].Ref != large {
		t.Errorf("got %v, with error %v", entries, err)
	}
}

func TestAMergerTakesOnlyPathsWithinItsFolder(t *testing.T) {
	for _, name := range []string{"", "..", "a/../..", "/a", "a/", "a//b"} {
		if _, err := Merge(&Scan{}, []Entry{{name, EmptyFolder}}); err == nil {
			t.Errorf("%q is taken", name)
		}
	}
}
