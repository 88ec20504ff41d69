package transfer

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"testing"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/tree"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// rig copies between two real stores. Each step is carried out when the test says so.
type rig struct {
	*testing.T
	*Copier
	from, to *blob.Store
	ref      tree.Ref
	now      float64
	steps    []func()
	sent     int64
	outcome  []error
	paths    []cluster.Path
	// meddle, if set, may replace what comes of a Move.
	meddle func() *Outcome
}

func site(agents int) *cluster.Cluster {
	return &cluster.Cluster{Nodes: slices.Repeat([]cluster.Node{{BandwidthBps: cluster.DefaultBandwidthBps}}, agents)}
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t}
	for _, s := range []**blob.Store{&r.from, &r.to} {
		var err error
		*s, err = blob.Open(blob.Config{Dir: t.TempDir(), Volatile: true})
		r.check(err)
	}
	r.Copier = New(r)
	r.SetCluster(site(1))
	r.SetReachable(0, true)
	return r
}

func (r *rig) Now() float64                      { return r.now }
func (r *rig) Ended(_ control.CopyID, err error) { r.outcome = append(r.outcome, err) }
func (r *rig) PathsChanged()                     { r.paths = r.Paths() }
func (r *rig) Unreachable(Route, error)          {}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// add begins to copy a folder of files with these sizes, whose content follows from their names.
func (r *rig) add(sizes map[string]int) {
	hold, folder := r.from.Hold(), tree.NewMerger(r.from)
	for name, size := range sizes {
		content, err := hold.Put(bytes.NewReader(bytes.Repeat([]byte(name), size)[:size]))
		r.check(err)
		r.check(folder.Add(tree.Entry{Name: name, Ref: tree.Ref{Kind: tree.File, Blob: content}}))
	}
	var err error
	r.ref, err = folder.Folder(hold.PutListing)
	r.check(err)
	r.sent, r.outcome = 0, nil
	r.Add(Job{ID: 1, Route: Route{From: control.Gateway, To: 0}, Ref: r.ref, Ends: r})
}

func (r *rig) later(work func() Outcome, done func(Outcome)) (cancel func()) {
	cancelled := false
	r.steps = append(r.steps, func() {
		if !cancelled {
			done(work())
		}
	})
	return func() { cancelled = true }
}

func (r *rig) Ask(done func(Outcome)) (cancel func()) {
	return r.later(func() (o Outcome) {
		o.Wanted, o.Err = r.to.Wanted(r.ref, wire.MostWanted)
		return o
	}, done)
}

func (r *rig) Move(pieces []blob.Piece, done func(Outcome)) (cancel func()) {
	return r.later(func() Outcome {
		if r.meddle != nil {
			if o := r.meddle(); o != nil {
				return *o
			}
		}
		data, err := r.from.ReadPart(pieces)
		r.check(err)
		r.sent += int64(len(data))
		return Outcome{Err: r.to.WritePart(pieces, data)}
	}, done)
}

// finish takes the steps last first, as parts may overtake each other.
func (r *rig) finish() error {
	for r.Pump(); len(r.outcome) == 0; r.Pump() {
		if len(r.steps) == 0 {
			r.now = r.NextTimer()
			if math.IsInf(r.now, 1) {
				r.Fatal("the copy is stuck")
			}
			continue
		}
		last := r.steps[len(r.steps)-1]
		r.steps = r.steps[:len(r.steps)-1]
		last()
	}
	return r.outcome[0]
}

const large = 5 * blob.MaxPartBytes

func TestOnlyWhatTheDestinationLacksIsSent(t *testing.T) {
	r := newRig(t)
	sizes := map[string]int{"model": large, "empty": 0}
	for i := range wire.MostWanted + 10 {
		sizes[fmt.Sprintf("env/lib/%d.py", i)] = 20
	}
	r.add(sizes)
	r.check(r.finish())
	r.check(r.to.Verify(r.ref))

	sizes["clips/new"] = 1000
	r.add(sizes)
	r.check(r.finish())
	r.check(r.to.Verify(r.ref))
	if r.sent < 1000 || r.sent > 2000 {
		t.Errorf("%d bytes were sent for a file of 1000", r.sent)
	}
}

func TestACutOrAFailureCostsOnlyThePartsOnTheLink(t *testing.T) {
	r := newRig(t)
	r.add(map[string]int{"model": large})
	moves := 0
	r.meddle = func() *Outcome {
		moves++
		if moves == 3 {
			r.SetReachable(0, false)
			r.SetReachable(0, true)
		}
		if moves%2 == 0 {
			return &Outcome{Err: errors.New("timed out")}
		}
		return nil
	}
	r.check(r.finish())
	r.check(r.to.Verify(r.ref))
	if r.sent > large+r.ref.Size+blob.MaxPartBytes {
		t.Errorf("%d bytes were sent for %d", r.sent, large)
	}
}

func TestACopyThatGetsNowhereEnds(t *testing.T) {
	timedOut := errors.New("timed out")
	for want, outcome := range map[error]Outcome{
		errVanishing: {}, timedOut: {Err: timedOut}, fs.ErrNotExist: {Err: blob.ErrMissing}, wire.Refusal("full"): {Err: wire.Refusal("full")},
	} {
		r := newRig(t)
		r.add(map[string]int{"a": 1})
		r.meddle = func() *Outcome { return &outcome }
		if err := r.finish(); !errors.Is(err, want) {
			t.Errorf("it ended with %v, not %v", err, want)
		}
	}
}

func TestANewJobSendsOnlyWhatAnEarlierOneHasNot(t *testing.T) {
	r := newRig(t)
	r.add(map[string]int{"model": large})
	for r.Pump(); r.sent < large/2; r.Pump() {
		r.steps[0]()
		r.steps = r.steps[1:]
	}
	r.Stop(1)
	r.Add(Job{ID: 2, Route: Route{From: control.Gateway, To: 0}, Ref: r.ref, Ends: r})
	r.check(r.finish())
	r.check(r.to.Verify(r.ref))
	if r.sent != large+r.ref.Size {
		t.Errorf("%d bytes were sent for %d", r.sent, large)
	}
}

// stuck ends want a whole file, and never finish a part.
type stuck struct {
	ref   tree.Ref
	asked func(Outcome)
	parts []int64
}

func (s *stuck) Ask(done func(Outcome)) (cancel func()) {
	s.asked = done
	return func() {}
}

func (s *stuck) Move(pieces []blob.Piece, _ func(Outcome)) (cancel func()) {
	s.parts = append(s.parts, blob.BytesOf(pieces))
	return func() {}
}

func (r *rig) addStuck(id control.CopyID, route Route) *stuck {
	s := &stuck{ref: tree.Ref{Kind: tree.File, Blob: tree.Blob{Size: large}}}
	r.SetReachable(route.From, true)
	r.Add(Job{ID: id, Route: route, Ref: s.ref, Ends: s})
	r.Pump()
	s.asked(Outcome{Wanted: []blob.Piece{blob.Whole(s.ref.Blob)}})
	r.Pump()
	return s
}

func TestASlowNodeGetsSmallPartsAndHoldsUpNoOther(t *testing.T) {
	for _, tier := range []cluster.Tier{cluster.Edge, cluster.Cloud} {
		for _, to := range []int{control.Gateway, 0} {
			r, c := newRig(t), site(3)
			c.UplinkBps, c.Nodes[1].Measured.OutBps = 10e6, 32_000
			c.Nodes[1].Tier, c.Nodes[2].Tier = tier, tier
			r.SetCluster(c)
			slow, well := r.addStuck(1, Route{1, to}), r.addStuck(2, Route{2, to})
			if !slices.Equal(slow.parts, []int64{64_000, 64_000, 64_000}) || len(well.parts) != largeParts {
				t.Errorf("from the %v to %d: parts of %v and %v", tier, to, slow.parts, well.parts)
			}
		}
	}
}

func TestFilesTakeTurnsOnALinkUntilOneIsOverdue(t *testing.T) {
	r := newRig(t)
	r.SetCluster(site(3))
	first, second := r.addStuck(1, Route{1, 0}), r.addStuck(2, Route{2, 0})
	if len(second.parts) > 0 {
		t.Error("the second file has not waited")
	}
	r.now += overdueS
	r.Pump()
	if len(first.parts) != largeParts || len(second.parts) != largeParts {
		t.Errorf("parts of %v and %v", first.parts, second.parts)
	}
}
