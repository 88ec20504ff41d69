package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/verge-runtime/verge/core/backoff"
	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/depot"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/wire"
	"github.com/verge-runtime/verge/runtime/internal/worker"
)

// files are those that the agent keeps: each workflow's until it has ended, and a cache.
type files struct {
	root     string
	cache    cache
	incoming sync.Map // *arrival, by the path at which it is gathered
}

// arrival lets one part at a time be written, so that a file is sealed once.
type arrival struct {
	sync.Mutex
	depot.Incoming
}

func (f *files) folder(workflow string) string { return filepath.Join(f.root, workflow) }

func (f *files) path(workflow string, file wire.File) string {
	name := file.ID
	if !worker.IsPlainName(name) {
		name = "unnamed"
	}
	if file.Cached {
		f.cache.touch(name, 0)
		return filepath.Join(f.cache.dir, name)
	}
	return filepath.Join(f.folder(workflow), name)
}

func (f *files) resolve(workflow string, all []wire.File) (resolved []runner.File) {
	for _, file := range all {
		resolved = append(resolved, runner.File{Name: file.Name, Stored: f.path(workflow, file), Pattern: file.Pattern})
	}
	return resolved
}

func (f *files) missing(workflow string, all ...wire.File) (places []int) {
	for i, file := range all {
		if _, err := os.Lstat(f.path(workflow, file)); err != nil {
			places = append(places, i)
		}
	}
	return places
}

func failure(err error, transient bool) *wire.Response {
	return &wire.Response{Error: err.Error(), Transient: transient}
}

func (a *agent) send(ctx context.Context, request *wire.Request) *wire.Response {
	part, err := depot.Read(a.files.path(request.Workflow, request.Send.File), request.Send.Offset, request.Send.Bytes)
	if errors.Is(err, fs.ErrNotExist) {
		return &wire.Response{Missing: []int{0}}
	} else if err != nil {
		return failure(err, false)
	}
	if part.Bytes > wire.InlineBytes {
		put := func(ctx context.Context, _ *nats.Conn, store jetstream.ObjectStore) error {
			return wire.PutPart(ctx, store, request.Key, part)
		}
		if err := a.moveObject(ctx, put); err != nil {
			return failure(err, true)
		}
		part.Data = nil
	}
	return &wire.Response{Part: part}
}

func (a *agent) receive(ctx context.Context, request *wire.Request) *wire.Response {
	r := request.Receive
	if r.Object != "" {
		get := func(ctx context.Context, conn *nats.Conn, store jetstream.ObjectStore) error {
			return wire.GetPart(ctx, conn, store, wire.Bucket(a.credential.ID), r.Object, &r.Part)
		}
		if err := a.moveObject(ctx, get); err != nil {
			return failure(err, true)
		}
	}
	complete, err := a.files.write(request.Workflow, r)
	if err != nil {
		return failure(err, errors.Is(err, depot.ErrDamaged))
	}
	return &wire.Response{Complete: complete}
}

func (f *files) write(workflow string, r *wire.Receive) (complete bool, err error) {
	stored := f.path(workflow, r.File)
	partial := filepath.Join(f.folder(workflow), filepath.Base(stored)+".partial")
	found, _ := f.incoming.LoadOrStore(partial, &arrival{Incoming: depot.Incoming{Partial: partial}})
	in := found.(*arrival)
	in.Lock()
	defer in.Unlock()
	if f.missing(workflow, r.File) == nil {
		return true, nil
	}
	if complete, err = in.Write(&r.Part); !complete {
		return false, err
	}
	ready, err := in.Seal()
	if err == nil {
		err = cmp.Or(os.MkdirAll(filepath.Dir(stored), 0o700), depot.Keep(ready, stored), durable.Sync(f.root))
	}
	if err != nil && f.missing(workflow, r.File) == nil { // another workflow has just cached the same folder
		err = nil
	}
	return err == nil, err
}

// sweep removes the files of workflows that the gateway says have ended.
func (a *agent) sweep() {
	// It asks less and less often, since a failed workflow's files are kept for a while.
	betweenSweeps := backoff.Policy{FirstS: 1, LongestS: 256} // in heartbeats
	trimmed, beats, sweeps := false, 0.0, 0
	for a.pause(a.Heartbeat) {
		if a.requested.Swap(false) {
			sweeps = 0
		}
		beats++
		if beats < betweenSweeps.AfterS(sweeps+1) {
			continue
		}
		beats = 0
		sweeps++
		held := datadir.List(a.files.root)
		for some := range slices.Chunk(held, 1000) {
			ack := a.report(a.talking, &wire.Report{Holding: some})
			if ack == nil {
				return
			}
			for _, workflow := range ack.Ended {
				if slices.Contains(some, workflow) {
					a.files.remove(workflow)
				}
			}
		}
		if len(held) > 0 || !trimmed {
			trimmed = a.files.cache.trim(a.CacheBytes)
		}
	}
}

func (f *files) remove(workflow string) {
	durable.RemoveAll(f.folder(workflow))
	f.incoming.Range(func(partial, _ any) bool {
		if strings.HasPrefix(partial.(string), f.folder(workflow)) {
			f.incoming.Delete(partial)
		}
		return true
	})
}
