package runner

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/verge-runtime/verge/internal/durable"
)

// stamps holds the modification time that was given to each input and to all within it, by its
// path in the attempt's folder. A pattern leaves out the inputs that still have theirs.
type stamps map[string]time.Time

// stampInputs dates them in the past, since a change within the same tick of the clock would not show.
func stampInputs(dir string) (stamps, error) {
	given := stamps{}
	past := time.Now().Add(-2 * time.Second)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if err := os.Chtimes(filepath.Join(dir, name), time.Time{}, past); err != nil {
			return err
		}
		info, err := d.Info() // the file system may have rounded it
		if err == nil {
			given[name] = info.ModTime()
		}
		return err
	})
	return given, err
}

func (s stamps) unchanged(folder fs.FS, name string) bool {
	err := fs.WalkDir(folder, name, func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := d.Info()
		if err == nil && !info.ModTime().Equal(s[name]) {
			return fs.ErrInvalid
		}
		return err
	})
	return err == nil
}

// resolvePatterns replaces each pattern among the outputs with its matches, which are kept in one
// folder under their own paths. What another output already holds is not kept twice.
func resolvePatterns(root *os.Root, outputs []File, inputs stamps) ([]File, error) {
	resolved := slices.DeleteFunc(slices.Clone(outputs), func(f File) bool { return f.Pattern })
	taken := map[string]bool{}
	for _, out := range resolved {
		taken[out.Name] = true
	}
	for _, out := range outputs {
		if !out.Pattern {
			continue
		}
		names, err := match(root, out.Name, inputs)
		if err != nil {
			return nil, err
		}
		durable.RemoveAll(out.Stored) // left by an attempt that was interrupted
		if err := os.MkdirAll(out.Stored, 0o755); err != nil {
			return nil, err
		}
		for _, name := range names {
			if !isWithin(name, taken) {
				taken[name] = true
				resolved = append(resolved, File{Name: name, Stored: filepath.Join(out.Stored, name)})
			}
		}
	}
	return resolved, nil
}

// match returns folders before what they hold.
func match(root *os.Root, pattern string, inputs stamps) ([]string, error) {
	if _, err := root.Lstat(pattern); err == nil {
		return []string{pattern}, nil // a name such as scan[1].pdf is no pattern after all
	}
	all, err := doublestar.Glob(root.FS(), pattern, doublestar.WithNoFollow(), doublestar.WithNoHidden(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, fmt.Errorf("finding its output %q: %w", pattern, err)
	}
	written := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		return name == "." || name == ScriptFile || inputs.unchanged(root.FS(), name)
	})
	switch {
	case len(all) == 0:
		return nil, fmt.Errorf("it did not write its output %q: nothing matches", pattern)
	case len(written) == 0:
		return nil, fmt.Errorf("it did not write its output %q: only inputs that it left unchanged match", pattern)
	}
	slices.Sort(written)
	return written, nil
}

func isWithin(name string, folders map[string]bool) bool {
	for ; name != "."; name = path.Dir(name) {
		if folders[name] {
			return true
		}
	}
	return false
}
