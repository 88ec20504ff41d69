package outdir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

const (
	manifestName   = ".verge-outputs.json"
	manifestFormat = 1
)

// manifest is the record, in the user's folder, of what Verge has written there.
type manifest struct {
	Format int                 `json:"format"`
	Files  map[escaped]written `json:"files"`          // by path
	Runs   [][]escaped         `json:"runs,omitempty"` // the outputs that came together, for the latest run of each workflow
}

// written is a file, a link or a folder.
type written struct {
	Kind    tree.Kind `json:"kind"`
	Outputs []escaped `json:"outputs"`         // only a folder can be part of several
	SHA256  tree.Hash `json:"sha256,omitzero"` // of a file's content, or a link's target
}

// escaped is text that need not be UTF-8, as JSON must. It is stored with Go's escapes.
type escaped string

func (e escaped) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(e))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (e *escaped) UnmarshalText(text []byte) error {
	plain, err := strconv.Unquote(`"` + string(text) + `"`)
	*e = escaped(plain)
	return err
}

// isAt reports whether a path still holds what was written.
func (w written) isAt(root *os.Root, name string) bool {
	info, err := root.Lstat(name)
	switch {
	case err != nil:
		return false
	case info.IsDir():
		return w.Kind == tree.Folder
	case info.Mode().IsRegular():
		sum, err := hashFile(root, name, info.Mode())
		return err == nil && w.Kind == tree.File && sum == w.SHA256
	}
	target, err := root.Readlink(name)
	return err == nil && w.Kind == tree.Link && sha256.Sum256([]byte(target)) == w.SHA256
}

func hashFile(root *os.Root, name string, mode fs.FileMode) (tree.Hash, error) {
	if mode&0o400 == 0 && root.Chmod(name, mode|0o400) == nil {
		defer root.Chmod(name, mode) //nolint:errcheck // it has just worked
	}
	f, err := root.Open(name)
	if err != nil {
		return tree.Hash{}, err
	}
	defer f.Close()
	return hashOf(f)
}

func hashOf(content io.Reader) (tree.Hash, error) {
	b, err := tree.Sum(content)
	if b.Size == 0 {
		return sha256.Sum256(nil), err
	}
	return b.Hash, err
}

func hasManifest(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, manifestName))
	return err == nil
}

func readManifest(root *os.Root) (manifest, error) {
	m := manifest{Format: manifestFormat}
	data, err := root.ReadFile(manifestName)
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	if m.Format != manifestFormat {
		err = errors.New("a newer Verge has written it")
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return m, fmt.Errorf("%s: %w; remove it, or choose another folder", manifestName, err)
	}
	if m.Files == nil {
		m.Files = map[escaped]written{}
	}
	maps.DeleteFunc(m.Files, func(name escaped, _ written) bool { return name == "." || !tree.IsLocal(string(name)) })
	return m, nil
}

func (m *manifest) has(name string) bool { return m.Files[escaped(name)].Kind != "" }

func (m *manifest) add(e entry) {
	outputs := m.Files[escaped(e.name)].Outputs
	if !slices.Contains(outputs, escaped(e.label)) {
		outputs = append(outputs, escaped(e.label))
	}
	m.Files[escaped(e.name)] = written{Kind: e.kind, Outputs: outputs, SHA256: e.sum}
}

func deepestFirst[Name ~string, Value any](byName map[Name]Value) []Name {
	names := slices.Sorted(maps.Keys(byName))
	slices.Reverse(names)
	return names
}

func (m *manifest) write(dir string) error {
	data, err := json.Marshal(m, json.Deterministic(true))
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dir, manifestName), data, 0o644)
}
