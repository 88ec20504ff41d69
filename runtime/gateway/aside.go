package gateway

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// setAsideUnknown moves away the folders of workflows that the database does not know.
func (g *Gateway) setAsideUnknown(ctx context.Context) error {
	aside, count := &datadir.Aside{StateDir: g.folder.State(), Cause: "unknown-files"}, 0
	defer func() {
		if count > 0 {
			g.config.Log.Warn("files of workflows that the database does not know have been set aside", "workflows", count, "folder", aside.Path)
		}
	}()
	for _, id := range datadir.List(g.folder.Files()) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if g.queue.get(id) != nil { // it may have files before it is stored
			continue
		}
		_, err := g.store.Workflow(id)
		if errors.Is(err, store.ErrNotFound) {
			count++
			err = aside.Move(filepath.Join(g.folder.Files(), id), id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// retain runs retention, once nothing that is unknown could be taken for rubbish.
func (g *Gateway) retain(ctx context.Context) {
	if err := g.setAsideUnknown(ctx); err != nil && ctx.Err() == nil {
		g.config.Log.Error("setting aside files that the database does not know", "error", err)
	}
	g.retention.Run(ctx)
}
