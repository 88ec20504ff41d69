package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Entry is a Ref with a name: within its folder, or a path from some root.
type Entry struct {
	Name string `json:"name"`
	Ref  Ref    `json:"ref"`
}

// Refs drops the names of some entries.
func Refs(entries []Entry) (refs []Ref) {
	for _, e := range entries {
		refs = append(refs, e.Ref)
	}
	return refs
}

// header is the first line of a list of entries, and states its format.
const header = "verge entries 1\n"

// Format writes entries a line each. With none it writes nothing.
func Format(entries []Entry) (text []byte) {
	if len(entries) > 0 {
		text = []byte(header)
	}
	for _, e := range entries {
		text = fmt.Appendf(text, "%+q %s\n", e.Name, e.Ref) // plain %q would change with Go's version of Unicode
	}
	return text
}

// Parse reads what Format writes. Each name is a path that stays within its root.
func Parse(text []byte) (entries []Entry, err error) {
	lines, found := strings.CutPrefix(string(text), header)
	if !found && len(text) > 0 {
		return nil, errors.New("it is not a list of entries in a format that this Verge knows")
	}
	for line := range strings.Lines(lines) {
		f := fields{rest: strings.TrimSuffix(line, "\n")}
		e := Entry{Name: f.quoted()}
		e.Ref, err = ParseRef(f.rest)
		if err != nil {
			return nil, err
		}
		if f.wrong || !IsLocal(e.Name) {
			return nil, fmt.Errorf("%.200q is not a path within a folder", e.Name)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// IsLocal is fs.ValidPath, but for names in any encoding.
func IsLocal(name string) bool {
	return fs.ValidPath(strings.ToValidUTF8(name, "_")) && !strings.Contains(name, "\x00")
}

// NewFolder returns the Ref of a folder that holds some entries, and the listing that is its content.
func NewFolder(entries []Entry) (folder Ref, listing []byte, err error) {
	entries = slices.SortedFunc(slices.Values(entries), func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	listing = Format(entries)
	folder = EmptyFolder
	folder.Blob = BlobOf(listing)
	folder.Within, folder.BytesWithin = sum(entries)
	if folder.Within > MaxEntries || folder.Size > maxListingBytes || folder.BytesWithin > maxBytes {
		return Ref{}, nil, errTooMany
	}
	return folder, listing, nil
}

var errTooMany = fmt.Errorf("it holds more than the limit of %d files and folders", MaxEntries)

func sum(entries []Entry) (count int, bytes int64) {
	for _, e := range entries {
		// They stop just past the limits, so that they cannot overflow.
		count = min(count+e.Ref.Count(), MaxEntries+1)
		bytes = min(bytes+e.Ref.Bytes(), maxBytes+1)
	}
	return count, bytes
}

// ParseListing reads a folder's content. It holds the Ref to its sums, so limits can be checked on those alone.
func ParseListing(folder Ref, listing []byte) ([]Entry, error) {
	entries, err := Parse(listing)
	if err != nil {
		return nil, err
	}
	for i, e := range entries {
		if e.Name == "." || strings.Contains(e.Name, "/") || i > 0 && e.Name <= entries[i-1].Name {
			return nil, fmt.Errorf("a folder's listing has %.200q out of order, twice, or as a path", e.Name)
		}
	}
	count, bytes := sum(entries)
	if count != folder.Within || bytes != folder.BytesWithin {
		return nil, errors.New("a folder's listing does not add up to its stated size")
	}
	return entries, nil
}

// Lister gives the entries of a folder, by name.
type Lister interface {
	List(folder Ref) ([]Entry, error)
}

// Walk visits an entry and then all within it, each under its path. Visit may return fs.SkipDir for a folder.
func Walk(l Lister, root Entry, visit func(Entry) error) error { return walk(l, root, visit, 0) }

var errTooDeep = fmt.Errorf("folders nest more than %d deep", MaxDepth)

func walk(l Lister, e Entry, visit func(Entry) error, depth int) error {
	err := visit(e)
	switch {
	case errors.Is(err, fs.SkipDir):
		return nil
	case err != nil || e.Ref.Kind != Folder:
		return err
	case depth > MaxDepth:
		return errTooDeep
	}
	children, err := l.List(e.Ref)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := walk(l, Entry{path.Join(e.Name, child.Name), child.Ref}, visit, depth+1); err != nil {
			return err
		}
	}
	return nil
}
