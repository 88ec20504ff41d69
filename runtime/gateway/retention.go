package gateway

import (
	"path/filepath"
	"time"

	"github.com/verge-runtime/verge/runtime/internal/published"
	"github.com/verge-runtime/verge/runtime/internal/retention"
)

// uptimeS is how long the gateway has run, summed over restarts.
func (g *Gateway) uptimeS() float64 { return g.earlierUptimeS + g.now() }

func (g *Gateway) loadRetention() (err error) {
	g.earlierUptimeS, err = g.store.UptimeS()
	if err != nil {
		return err
	}
	g.retention, err = retention.Open(retention.Config{
		Store: g.store, Dir: g.folder.Files(), MaxAge: g.config.RetainFor, MaxBytes: g.config.RetainBytes,
		UptimeS: g.uptimeS, InUse: func(id string) bool { return g.unfinished(id) != nil }, Log: g.log(),
	})
	if err != nil {
		return err
	}
	g.published, err = published.Open(published.Config{
		Store: g.store, Dir: filepath.Join(g.folder.Root, "published"), Clock: time.Now, UptimeS: g.uptimeS, Log: g.log(),
	})
	return err
}
