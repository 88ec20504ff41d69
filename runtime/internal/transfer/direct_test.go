package transfer

import (
	"errors"
	"io/fs"
	"slices"
	"testing"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// pair is a rig whose stores are those of two cloud nodes. Its pulls go as a script says.
type pair struct {
	*rig
	script   []Outcome
	rechecks []bool // one for each pull
	jobs     control.CopyID
}

var (
	errNetwork  = errors.New("no answer")
	unreachable = Outcome{Err: errNetwork, Pulled: wire.Pulled{Unreachable: true}}
	fruitless   = Outcome{Err: errNetwork, Pulled: wire.Pulled{}}
	cutShort    = Outcome{Err: errNetwork, Pulled: wire.Pulled{Bytes: 1}}
	damaged     = Outcome{Err: blob.ErrMismatch, Pulled: wire.Pulled{Bytes: 1, Damaged: true}}
	whole       = Outcome{Complete: true, Pulled: wire.Pulled{Bytes: 1}}
)

func newPair(t *testing.T, script ...Outcome) *pair {
	p, c := &pair{rig: newRig(t), script: script}, site(2)
	c.Nodes[0].Tier, c.Nodes[1].Tier = cluster.Cloud, cluster.Cloud
	p.SetCluster(c)
	p.SetReachable(1, true)
	return p
}

func (p *pair) Pull(recheck bool, done func(Outcome)) (cancel func()) {
	o := p.script[len(p.rechecks)]
	p.rechecks = append(p.rechecks, recheck)
	return p.later(func() Outcome { return o }, done)
}

func (p *pair) copy(name string, bytes int) error {
	p.add(map[string]int{name: bytes})
	p.Stop(1)
	p.jobs++
	p.Add(Job{ID: 1 + p.jobs, Route: Route{From: 1, To: 0}, Ref: p.ref, Ends: p, Peers: p})
	return p.finish()
}

func TestWhatFollowsEachWayThatAPullEnds(t *testing.T) {
	for name, c := range map[string]struct {
		script              []Outcome
		err                 error
		relayed, remembered bool
		rechecksAt          int
	}{
		"cuts":               {script: []Outcome{cutShort, fruitless, fruitless, cutShort, fruitless, whole}},
		"out of reach":       {script: []Outcome{unreachable}, relayed: true, remembered: true},
		"nothing ever comes": {script: []Outcome{fruitless, fruitless, fruitless}, relayed: true, remembered: true},
		"a rotten source":    {script: []Outcome{damaged, {Err: fs.ErrNotExist}}, err: fs.ErrNotExist, rechecksAt: 1},
		"damage once":        {script: []Outcome{damaged, cutShort, whole}, rechecksAt: 1},
		"damage again":       {script: []Outcome{damaged, damaged}, relayed: true, rechecksAt: 1},
		"a full receiver":    {script: []Outcome{{Err: wire.Refusal("full")}}, err: wire.Refusal("full")},
	} {
		p := newPair(t, c.script...)
		err := p.copy("a", 100_000)
		rechecks := make([]bool, len(c.script))
		rechecks[c.rechecksAt] = c.rechecksAt > 0
		if !errors.Is(err, c.err) || (p.sent > 0) != c.relayed || (len(p.paths) > 0) != c.remembered || !slices.Equal(p.rechecks, rechecks) {
			t.Errorf("%s: %v, with %d bytes relayed, paths %v and rechecks %v", name, err, p.sent, p.paths, p.rechecks)
		}
		if got := p.Traffic(); got.RelayedBytes != p.sent || got.UplinkBytes != 2*p.sent {
			t.Errorf("%s: %+v for %d bytes relayed", name, got, p.sent)
		}
	}
}

func TestAPeerOutOfReachIsRememberedAndTriedAgainEvenWithinAFile(t *testing.T) {
	p := newPair(t, unreachable, Outcome{Complete: true, Pulled: wire.Pulled{Bytes: 1, Bps: 5000}})
	p.check(p.copy("a", 100_000))
	p.check(p.copy("b", 100_000))
	if len(p.rechecks) != 1 || !slices.Equal(p.paths, []cluster.Path{{From: 1, To: 0, Relayed: true}}) {
		t.Errorf("%d pulls, and paths %v", len(p.rechecks), p.paths)
	}
	p.meddle = func() *Outcome {
		p.now += 20
		return nil
	}
	p.check(p.copy("c", large))
	if p.sent == 0 || p.sent > large/2 || !slices.Equal(p.paths, []cluster.Path{{From: 1, To: 0, Bps: 5000}}) {
		t.Errorf("%d bytes were relayed, and the paths are %v", p.sent, p.paths)
	}
	p.Forget(1)
	if p.paths != nil {
		t.Errorf("it remembers %v", p.paths)
	}
}
