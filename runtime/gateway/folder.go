package gateway

import (
	"io/fs"
	"path/filepath"

	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/layout"
)

// folder adds the gateway's own to a data folder.
type folder struct {
	*datadir.Dir
	published string
}

func (f *folder) spareBytes() (int64, error) { return datadir.SpareBytes(f.Root) }

func (f *folder) database() string          { return filepath.Join(f.State(), "verge.db") }
func (f *folder) cache() string             { return filepath.Join(f.State(), "cache") }
func (f *folder) schedules() string         { return filepath.Join(f.State(), "schedules") }
func (f *folder) workflow(id string) string { return filepath.Join(f.Files(), id) }

func (f *folder) log(id string, task, attempt int) string {
	return layout.Log(f.workflow(id), task, attempt)
}

func treeBytes(dir string) (total int64) {
	const blockBytes = 4096
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil {
			if info, err := d.Info(); err == nil {
				total += (info.Size() + blockBytes - 1) / blockBytes * blockBytes
			}
		}
		return nil
	})
	return total
}
