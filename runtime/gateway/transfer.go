package gateway

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/depot"
	"github.com/verge-runtime/verge/runtime/internal/hub"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// transfer moves one file between two places, a part at a time. A part that fails is sent
// again, so a link that is cut costs only the parts that were on it.
type transfer struct {
	g *Gateway
	*submission
	file, version int
	from, to      *node
	turn          int64 // earlier transfers go first

	sender, receiver *hub.Peer
	name             wire.File
	expectedBytes    int64
	partBytes        int64
	small, large     []*lane
	incoming         *depot.Incoming // if it comes to the gateway
}

// prepare reads what the gateway's lock guards.
func (t *transfer) prepare() {
	bps, lanes := float64(depot.MaxPartBytes), &t.g.inbound
	if t.to != nil {
		t.receiver, lanes = t.to.peer, &t.to.inbound
	}
	if t.from != nil {
		t.sender = t.from.peer
	}
	t.small, t.large = []*lane{lanes.small}, nil
	// All that passes between nodes passes through NATS, which is taken to be at the edge.
	for direction, n := range []*node{t.from, t.to} {
		if n == nil {
			continue
		}
		if bps = min(bps, n.BandwidthBps); n.Tier == cluster.Cloud {
			t.large, bps = append(t.large, t.g.uplink[direction]), min(bps, cmp.Or(t.g.file.UplinkBps, bps))
		}
	}
	if t.large == nil {
		t.large = []*lane{lanes.large, t.g.edgeParts}
	}
	t.expectedBytes, t.partBytes = int64(t.Spec.Files[t.file].Bytes), max(int64(bps)/2, 2*wire.InlineBytes)
	if bps == depot.MaxPartBytes {
		t.partBytes = depot.MaxPartBytes
	}
}

func (t *transfer) run(ctx context.Context) (err error) {
	if t.name, err = t.onAgents(t.file, t.version); err != nil {
		return err
	}
	if t.to == nil {
		t.incoming = &depot.Incoming{Partial: filepath.Join(t.Arriving(), hub.NewKey())}
		defer t.incoming.Discard()
	}
	// An agent that restarts forgets the parts that it had, and then never has the whole.
	for range 5 {
		if complete, err := t.pass(ctx); err != nil {
			return err
		} else if complete && t.to == nil {
			return t.keep(ctx)
		} else if complete {
			return nil
		}
	}
	return errors.New("its parts keep vanishing from the node that is to receive it")
}

func (t *transfer) pass(ctx context.Context) (bool, error) {
	var complete atomic.Bool
	size := t.partBytes
	if t.expectedBytes <= wire.InlineBytes {
		size = wire.InlineBytes
	}
	if t.to != nil && (size > wire.InlineBytes || t.Spec.Files[t.file].Producer == workflow.NoTask) {
		err := t.persist(ctx, t.small, func(ctx context.Context) error {
			has, err := t.receiver.Has(ctx, t.ID, t.name)
			complete.Store(has)
			return err
		})
		if err != nil || complete.Load() {
			return complete.Load(), err
		}
	}
	move := func(ctx context.Context, offset, size int64) (whole depot.Whole, err error) {
		lanes := t.large
		if size <= wire.InlineBytes {
			lanes = t.small
		}
		err = t.persist(ctx, lanes, func(ctx context.Context) error {
			part, err := t.read(ctx, offset, size)
			if err == nil {
				whole = part.Whole
				var done bool
				if done, err = t.write(ctx, part); done {
					complete.Store(true)
				}
			}
			return err
		})
		return whole, err
	}
	// A folder is larger as an archive, and the first part says by how much.
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsInFlight + 1) // one waits its turn, so that no later transfer slips in
	var total atomic.Int64
	first := make(chan struct{})
	group.Go(func() error {
		defer close(first)
		whole, err := move(ctx, 0, size)
		total.Store(whole.Total)
		return err
	})
	for offset := size; ctx.Err() == nil && !complete.Load(); offset += t.partBytes {
		if offset >= t.expectedBytes {
			if <-first; offset >= total.Load() {
				break
			}
		}
		group.Go(func() error {
			_, err := move(ctx, offset, t.partBytes)
			return err
		})
	}
	return group.Wait() == nil && complete.Load(), group.Wait()
}

// persist tries a step whenever both ends can be reached, until it works or fails for a lasting cause.
func (t *transfer) persist(ctx context.Context, lanes []*lane, step func(context.Context) error) error {
	const mostFailures = 30
	for failures := 0; ; {
		leg, release, err := t.g.awaitReady(ctx, t.from, t.to)
		if err != nil {
			return err
		}
		err = throughLanes(leg, lanes, t.turn, step)
		cut := leg.Err() != nil
		release()
		if _, refused := errors.AsType[hub.Refusal](err); err == nil || refused || errors.Is(err, fs.ErrNotExist) || failures == mostFailures {
			return err
		}
		if !cut {
			failures++
			t.g.log().Debug("sending a part again", "id", t.ID, "error", err)
		}
		select {
		case <-time.After(time.Duration(failures) * 100 * time.Millisecond):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

func (t *transfer) read(ctx context.Context, offset, size int64) (*depot.Part, error) {
	if t.from == nil {
		return depot.Read(t.Stored(t.file), offset, size)
	}
	return t.sender.Read(ctx, t.ID, wire.Send{File: t.name, Offset: offset, Bytes: size})
}

func (t *transfer) write(ctx context.Context, part *depot.Part) (complete bool, err error) {
	if t.to != nil {
		return t.receiver.Write(ctx, t.ID, t.name, *part)
	}
	if spare, err := t.g.folder.spareBytes(); err == nil && part.Total-part.Offset > max(spare, wire.InlineBytes) {
		return false, hub.Refusal("the gateway's disk has no room for it")
	}
	if complete, err = t.incoming.Write(part); err != nil && !errors.Is(err, depot.ErrDamaged) {
		err = hub.Refusal(err.Error())
	}
	return complete, err
}

// keep puts a file that has come to the gateway in its place, unless its producer is to run again.
func (t *transfer) keep(ctx context.Context) error {
	ready, err := t.incoming.Seal()
	if err != nil {
		return hub.Refusal(err.Error())
	}
	t.placing.Lock()
	defer t.placing.Unlock()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	durable.RemoveAll(t.Stored(t.file))
	return cmp.Or(depot.Keep(ready, t.Stored(t.file)), t.Sync())
}
