package outdir

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/depot"
)

const (
	manifestName   = ".verge-outputs.json"
	manifestFormat = 1
)

// manifest is the record, in the user's folder, of what Verge has written there.
type manifest struct {
	Format int                `json:"format"`
	Files  map[string]written `json:"files"` // by path
}

// written is a file, or with no hash a folder.
type written struct {
	Output string `json:"output"`
	SHA256 string `json:"sha256,omitempty"`
}

func (w written) isFolder() bool { return w.SHA256 == "" }

// isAt reports whether a path still holds what was written.
func (w written) isAt(root *os.Root, name string) bool {
	info, err := root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() {
		return err == nil && info.IsDir() && w.isFolder()
	}
	sum, err := hash(root, name)
	return err == nil && sum == w.SHA256
}

func hash(root *os.Root, name string) (string, error) {
	f, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// A file's name need not be UTF-8. Such a one is not recognised later, and so is never deleted.
var anyName = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))

func readManifest(root *os.Root) (manifest, error) {
	m := manifest{Format: manifestFormat}
	data, err := root.ReadFile(manifestName)
	if err == nil {
		err = json.Unmarshal(data, &m, anyName)
	}
	if err == nil && m.Format != manifestFormat {
		err = errors.New("a newer Verge has written it")
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return m, fmt.Errorf("%s: %w; remove it, or choose another folder", manifestName, err)
	}
	if m.Files == nil {
		m.Files = map[string]written{}
	}
	maps.DeleteFunc(m.Files, func(name string, _ written) bool { return !filepath.IsLocal(name) })
	return m, nil
}

func (m *manifest) add(root *os.Root, e depot.Unpacked, from string) (err error) {
	file := written{Output: e.Label}
	if !e.IsFolder {
		file.SHA256, err = hash(root, from)
	}
	m.Files[e.Name] = file
	return err
}

func (m *manifest) deepestFirst() []string {
	names := slices.Sorted(maps.Keys(m.Files))
	slices.Reverse(names)
	return names
}

func (m *manifest) write(dir string) error {
	data, err := json.Marshal(m, anyName)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dir, manifestName), data, 0o644)
}
