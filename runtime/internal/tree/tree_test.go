package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// grower draws trees, and keeps their listings and the content of their files.
type grower struct {
	Scan
	t       testing.TB
	random  *rand.Rand
	names   []string
	content map[Hash][]byte
}

var oddNames = []string{"a", "a b", "a.b", "-", " ", "...", "line\nbreak", `"`, `back\slash`, "`", "über", "*"}

func newGrower(t testing.TB, seed int, names ...string) *grower {
	return &grower{t: t, random: rand.New(rand.NewPCG(uint64(seed), 0)), names: names, content: map[Hash][]byte{}}
}

func (g *grower) name() string { return g.names[g.random.IntN(len(g.names))] }

// ref gives the owner the right to read all, and to write folders, so that a test can remove them.
func (g *grower) ref(depth int) Ref {
	mode, modTime := fs.FileMode(g.random.IntN(0o1000)), g.random.Int64N(2e18)+1
	switch kind := g.random.IntN(3 + 2*depth); kind {
	case 0:
		return Ref{Kind: Link, ModTime: modTime, Target: "../" + g.name()}
	case 1, 2:
		data := []byte(strings.Repeat(g.name(), g.random.IntN(3)))
		g.content[BlobOf(data).Hash] = data
		return Ref{Kind: File, Mode: mode | 0o400, ModTime: modTime, Blob: BlobOf(data)}
	}
	folder := g.folder(depth - 1)
	folder.Mode, folder.ModTime = mode|0o700, modTime
	return folder
}

func (g *grower) folder(depth int) Ref {
	var entries []Entry
	for _, i := range g.random.Perm(len(g.names))[:g.random.IntN(4)] {
		entries = append(entries, Entry{g.names[i], g.ref(depth)})
	}
	return g.folderOf(entries...)
}

func (g *grower) folderOf(entries ...Entry) Ref {
	folder, listing, err := NewFolder(entries)
	check(g.t, errors.Join(err, g.KeepListing(listing)))
	return folder
}

func walked(t testing.TB, l Lister, roots ...Entry) (all []Entry) {
	for _, root := range roots {
		check(t, Walk(l, root, func(e Entry) error {
			all = append(all, e)
			return nil
		}))
	}
	return all
}

func TestEntriesReadAsTheyWereWritten(t *testing.T) {
	for seed := range 300 {
		g := newGrower(t, seed, append([]string{"\xff\xfe"}, oddNames...)...)
		root := g.folder(3)
		want := walked(t, g, Entry{".", root})
		got, err := Parse(Format(want))
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v, with error %v; want %v", seed, got, err, want)
		}
		var bytes int64
		for _, e := range want {
			if e.Ref.Kind == File {
				bytes += e.Ref.Size
			}
		}
		if root.Count() != len(want) || root.Bytes() != bytes {
			t.Fatalf("seed %d: %v has %d entries and %d bytes", seed, root, len(want), bytes)
		}
	}
}

// Stored hashes depend on every byte of this.
func TestTheFormatOfAListing(t *testing.T) {
	const hash = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	_, listing, err := NewFolder([]Entry{
		{"z\xff\u00fc", Ref{Kind: Link, ModTime: -1, Target: "a b"}}, {"a b", Ref{Kind: File, Mode: 0o640, ModTime: 7, Blob: BlobOf([]byte("abc"))}}, {"d", EmptyFolder},
	})
	want := "verge entries 1\n" + `"a b" file 640 7 3 ` + hash + "\n" + `"d" folder 755 0 0 ` + strings.Repeat("0", 64) + " 0 0\n" + `"z\xff\u00fc" link -1 "a b"` + "\n"
	if string(listing) != want || err != nil {
		t.Errorf("got %s with error %v; want %s", listing, err, want)
	}
}

var someHash, noHash = BlobOf([]byte("x")).Hash.String(), Hash{}.String()

var badRefs = []string{
	"", "fifo", "file 644 0 1", "file 4755 0 1 " + someHash, "file 644 0 -1 " + someHash, "file 644 0 0 " + someHash, "file 644 0 1 " + noHash,
	"file 644 0 1 " + someHash + " more", "file 644 0 9999999999999999 " + someHash, "folder 755 0 1 " + someHash + " 1000001 0",
	"folder 755 0 0 " + noHash + " 5 0", "folder 755 0 0 " + noHash + " 0 5", `link 0 ""`, `link 0 "a\x00"`, "link 0 a", `link 0 "a`,
}

func TestWhatIsNotARefIsRefused(t *testing.T) {
	for _, text := range badRefs {
		if ref, err := ParseRef(text); err == nil {
			t.Errorf("%s is read as %v", text, ref)
		}
	}
}

func TestAListingIsHeldToItsNamesAndItsSums(t *testing.T) {
	file := Ref{Kind: File, Blob: BlobOf([]byte("x"))}
	for _, names := range [][]string{{"b", "a"}, {"a", "a"}, {"a", "b/c"}, {".", "a"}, {"..", "a"}, {"", "a"}, {"/a", "b"}, {"a", "b\x00"}} {
		if _, err := ParseListing(Ref{Within: 2, BytesWithin: 2}, Format([]Entry{{names[0], file}, {names[1], file}})); err == nil {
			t.Errorf("%q is taken", names)
		}
	}
	for folder, isRight := range map[Ref]bool{{Within: 1, BytesWithin: 1}: true, {Within: 1}: false, {BytesWithin: 1}: false} {
		if _, err := ParseListing(folder, Format([]Entry{{"a", file}})); (err == nil) != isRight {
			t.Errorf("%d entries of %d bytes give %v", folder.Within, folder.BytesWithin, err)
		}
	}
}

func TestAFewListingsCannotStandForEndlessFiles(t *testing.T) {
	g := newGrower(t, 0)
	wide, deep := EmptyFolder, EmptyFolder
	for wide.Count()*2 <= MaxEntries {
		wide = g.folderOf(Entry{"a", wide}, Entry{"b", wide})
	}
	if _, _, err := NewFolder([]Entry{{"a", wide}, {"b", wide}}); !errors.Is(err, errTooMany) {
		t.Errorf("a wide folder gives %v", err)
	}
	for range MaxDepth + 1 {
		deep = g.folderOf(Entry{"a", deep})
	}
	if err := Walk(g, Entry{".", deep}, func(Entry) error { return nil }); !errors.Is(err, errTooDeep) {
		t.Errorf("a deep folder gives %v", err)
	}
}

func FuzzParse(f *testing.F) {
	g := newGrower(f, 1, oddNames...)
	for range 5 {
		f.Add(Format([]Entry{{"a", g.ref(0)}, {"b", g.ref(2)}}))
	}
	for _, text := range badRefs {
		f.Add(fmt.Appendf(nil, "%s\"a\" %s\n", header, text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		entries, err := Parse(text)
		if err != nil {
			return
		}
		again, err := Parse(Format(entries))
		if err != nil || !slices.Equal(again, entries) {
			t.Fatalf("%v is read again as %v, with error %v", entries, again, err)
		}
		var folder Ref
		folder.Within, folder.BytesWithin = sum(entries)
		listed, _ := ParseListing(folder, text)
		for _, e := range listed {
			if e.Name == "" || e.Name == "." || e.Name == ".." || strings.ContainsAny(e.Name, "/\x00") || e.Ref.Mode > fs.ModePerm || e.Ref.Bytes() < 0 {
				t.Fatalf("a listing has %v", e)
			}
		}
	})
}
