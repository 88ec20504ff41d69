package gateway

import (
	"path/filepath"

	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/layout"
)

// folder adds the gateway's own to a data folder.
type folder struct {
	*datadir.Dir
	volatile bool // it is to be thrown away
}

func (f *folder) spareBytes() (int64, error) { return datadir.SpareBytes(f.Root) }

func (f *folder) database() string          { return filepath.Join(f.State(), "verge.db") }
func (f *folder) cache() string             { return filepath.Join(f.State(), "cache") }
func (f *folder) schedules() string         { return filepath.Join(f.State(), "schedules") }
func (f *folder) workflow(id string) string { return filepath.Join(f.Files(), id) }

func (f *folder) log(id string, task, attempt int) string {
	return layout.Log(f.workflow(id), task, attempt)
}
