package wasmhost

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// keptCompiled is how many compiled modules a cache holds. A Go guest's is about 10 MB.
const keptCompiled = 16

// TrimCache removes all but the newest files, since wazero never does. It is only a
// cache, so errors do not matter.
func TrimCache(dir string, keep int) {
	type file struct {
		path    string
		written time.Time
	}
	var files []file
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			if info, err := d.Info(); err == nil {
				files = append(files, file{path, info.ModTime()})
			}
		}
		return nil
	})
	slices.SortFunc(files, func(a, b file) int { return b.written.Compare(a.written) })
	for _, f := range files[min(keep, len(files)):] {
		_ = os.Remove(f.path)
	}
}
