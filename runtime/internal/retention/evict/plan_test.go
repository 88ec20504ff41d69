package evict

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

const (
	mb   = 1_000_000
	hour = 3600
	old  = 2 * GraceS
)

type counter struct {
	uses  map[tree.Blob]int
	bytes int64
	calls int
}

func newCounter(pinned ...tree.Ref) *counter {
	c := &counter{uses: map[tree.Blob]int{}}
	c.Add(pinned...)
	return c
}

func (c *counter) count(refs []tree.Ref, by int) int64 {
	before := c.bytes
	for _, ref := range refs {
		c.calls++
		c.uses[ref.Blob] += by
		if c.uses[ref.Blob] == max(by, 0) {
			c.bytes += int64(by) * ref.Size
		}
	}
	return c.bytes - before
}

func (c *counter) Add(refs ...tree.Ref) int64    { return c.count(refs, 1) }
func (c *counter) Remove(refs ...tree.Ref) int64 { return -c.count(refs, -1) }

func file(content string, size int64) tree.Ref {
	return tree.Ref{Kind: tree.File, Blob: tree.Blob{Hash: tree.BlobOf([]byte(content)).Hash, Size: size}}
}

func part(kind Kind, refs ...tree.Ref) Part { return Part{Kind: kind, Refs: refs} }

// result is a workflow with one result of its own.
func result(name string, ageS float64, isTaken bool, size int64, more ...Part) *Owner {
	return &Owner{Name: name, AgeS: ageS, Taken: isTaken, Parts: append(more, part(Results, file(name, size)))}
}

func many(count int, build func(name string, i int) *Owner) (owners []*Owner) {
	for i := range count {
		owners = append(owners, build(fmt.Sprint("w", i), i))
	}
	return owners
}

var kindNames = map[Kind]string{OwnFiles: "own", Intermediates: "intermediates", Logs: "logs", Results: "results", Entry: "entry", Record: "record"}

func describe(removals []Removal) string {
	var words []string
	for _, r := range removals {
		words = append(words, r.Owner.Name+"."+kindNames[r.Part.Kind])
	}
	return strings.Join(words, " ")
}

func limit(bytes int64) Limits {
	return Limits{RetainBytes: bytes, DiskBytes: 1 << 40, FreeBytes: 1 << 39}
}

func disk(freeBytes int64) Limits {
	return Limits{RetainBytes: 2 << 30, DiskBytes: 48 * mb, FreeBytes: freeBytes, ReserveBytes: 2 * mb}
}

func oneOfEach() []*Owner {
	return []*Owner{
		{Name: "failed", AgeS: 3 * old, Failed: true, Parts: []Part{part(OwnFiles, file("clip", mb)), part(Intermediates, file("half", mb))}},
		result("untaken", 2*old, false, mb),
		result("taken", hour, true, mb, Part{Kind: Logs, PrivateBytes: mb}, part(OwnFiles, file("input", mb))),
		result("taken", 1, false, mb+1, part(OwnFiles, file("model", 1))),
	}
}

func TestWhatGoes(t *testing.T) {
	small := func(isTaken bool) []*Owner {
		return many(1000, func(name string, i int) *Owner { return result(name, old-float64(i), isTaken, 10_000) })
	}
	model := file("model", 100*mb)
	for _, c := range []struct {
		name    string
		owners  []*Owner
		pinned  []tree.Ref
		limits  Limits
		want    string
		refuses bool
	}{
		{name: "within the limit", owners: oneOfEach(), limits: limit(8 * mb)},
		{name: "the cache first", owners: oneOfEach(), limits: limit(6.5 * mb), want: "taken.own"},
		{name: "then scraps", owners: oneOfEach(), limits: limit(4.5 * mb), want: "taken.own failed.intermediates taken.logs"},
		{
			name: "failures last, and never a young result", owners: oneOfEach(), limits: limit(1.5 * mb),
			want: "taken.own failed.intermediates taken.logs taken.results untaken.results failed.own",
		},
		{name: "a model counts once", limits: limit(101 * mb), owners: many(100, func(name string, _ int) *Owner {
			return &Owner{Name: name, Failed: true, Parts: []Part{part(OwnFiles, model)}}
		})},
		{
			name: "the latest own files outlast the limit", limits: limit(150 * mb),
			owners: []*Owner{result("a", 9, true, 70*mb, part(OwnFiles, model)), result("b", 1, true, 70*mb, part(OwnFiles, model))},
		},
		{
			name: "but not a full disk", limits: disk(mb), want: "a.own",
			owners: []*Owner{result("a", 9, true, mb, part(OwnFiles, file("model", 30*mb)))},
		},
		{name: "a young huge result evicts nothing", owners: append(small(true), result("huge", 1, false, 50*mb)), limits: limit(20 * mb)},
		{name: "nor does one that nearly fits", owners: append(small(true), result("huge", 1, false, 19*mb)), limits: limit(20 * mb)},
		{name: "it goes once taken", owners: append(small(true), result("huge", 1, true, 19*mb)), limits: limit(20 * mb), want: "huge.results"},
		{name: "or after a day", owners: append(small(false), result("huge", GraceS, false, 19*mb)), limits: limit(20 * mb), want: "huge.results"},
		{
			name: "and takes no logs along", limits: limit(20 * mb), want: "huge.results",
			owners: []*Owner{result("a", 9, true, 1, Part{Kind: Logs, PrivateBytes: 100}), result("huge", 1, true, 50*mb)},
		},
		{
			name: "two huge ones refuse work", limits: limit(20 * mb), refuses: true,
			owners: append(small(true), result("huge", 1, false, 50*mb), result("other", 1, false, 30*mb)),
		},
		{
			name: "so do many young ones", limits: limit(5 * mb), refuses: true,
			owners: many(6, func(name string, _ int) *Owner { return result(name, hour, false, mb) }),
		},
		{
			name: "until they are a day old", limits: limit(5.5 * mb), want: "w5.results",
			owners: many(6, func(name string, i int) *Owner { return result(name, GraceS-5+float64(i), false, mb) }),
		},
		{
			name: "what frees nothing stays", limits: limit(1.5 * mb), want: "b.results",
			owners: []*Owner{{Name: "a", AgeS: 9, Taken: true, Parts: []Part{part(Results, file("c", mb))}}, result("b", 5, true, mb), result("c", 1, false, mb)},
		},
		{
			name: "the latest failure can be retried, and evicts nothing", limits: limit(20 * mb),
			owners: append(small(true), &Owner{Failed: true, Spared: true, Parts: []Part{part(OwnFiles, model)}}),
		},
		{
			name: "an earlier one that cannot fit goes alone", limits: limit(20 * mb), want: "f.own",
			owners: append(small(true), &Owner{Name: "f", Failed: true, Parts: []Part{part(OwnFiles, model)}}),
		},
		{name: "what a schedule needs does not count", owners: []*Owner{result("a", 9, true, 3*mb)}, pinned: []tree.Ref{file("a", 3*mb)}, limits: limit(mb)},
		{
			name: "one in use stays", limits: limit(1.5 * mb), want: "b.results",
			owners: []*Owner{{Name: "a", AgeS: 9, Taken: true, InUse: true, Parts: []Part{part(Results, file("a", mb))}}, result("b", 5, true, mb)},
		},
		{
			name: "a published result goes with its entry, and only for the disk", limits: disk(4 * mb), want: "a.results a.entry",
			owners: []*Owner{
				result("a", 9, true, 4*mb), {Name: "a", AgeS: 9, Parts: []Part{part(Entry, file("a", 4*mb))}},
				result("b", 5, true, 4*mb), {Name: "b", AgeS: 5, Parts: []Part{part(Entry, file("b", 4*mb))}},
			},
		},
		{name: "a disk that others have nearly filled", owners: small(true), limits: Limits{RetainBytes: 1 << 30, DiskBytes: 1 << 40, FreeBytes: 200 * mb, ReserveBytes: 64 * mb}},
		{name: "or filled beyond help", owners: small(true), limits: Limits{RetainBytes: 1 << 30, DiskBytes: 1 << 40, FreeBytes: 5 * mb, ReserveBytes: 64 * mb}},
		{name: "an upload that could never fit", owners: small(true), limits: Limits{RetainBytes: 1 << 30, DiskBytes: 48 * mb, FreeBytes: 30 * mb, Demand: Demand{NewWork, 45 * mb}}},
		{name: "a running task costs nothing that was not taken", owners: small(false), limits: disk(2 * mb)},
		{
			name: "new work may", owners: []*Owner{result("a", old, false, 4*mb), result("b", GraceS, false, 4*mb)}, want: "a.results",
			limits: Limits{RetainBytes: 1 << 30, DiskBytes: 48 * mb, FreeBytes: mb, Demand: Demand{Purpose: NewWork}},
		},
		{name: "unless that would make no difference", owners: small(true), limits: Limits{RetainBytes: 1 << 30, DiskBytes: 1 << 40, FreeBytes: 1 << 39, Demand: Demand{Starved, 1 << 40}}},
		{
			name: "a task that filled the disk gets all that was taken", owners: []*Owner{result("a", old, false, 4*mb), result("b", 1, true, 4*mb)}, want: "b.results",
			limits: Limits{RetainBytes: 1 << 30, DiskBytes: 48 * mb, FreeBytes: 20 * mb, Demand: Demand{Starved, 40 * mb}},
		},
		{
			name: "records without files go before they fill the disk", limits: disk(30 * mb), want: "bare.record",
			owners: []*Owner{result("a", 9, true, 1, Part{Kind: Record, PrivateBytes: 4 * mb}), {Name: "bare", AgeS: 1, Parts: []Part{{Kind: Record, PrivateBytes: 4 * mb}}}},
		},
	} {
		plan := Decide(c.owners, newCounter(c.pinned...), c.limits)
		refuses := plan.Untaken.CountedBytes > c.limits.RetainBytes
		if got := describe(plan.Removals); got != c.want || refuses != c.refuses {
			t.Errorf("%s: it removes %.200q, and refuses: %v; want %q, %v", c.name, got, refuses, c.want, c.refuses)
		}
	}
}

func drawOwners(rng *rand.Rand, count int) []*Owner {
	draw := func() tree.Ref {
		id := rng.IntN(3 * count)
		return file(fmt.Sprint(id), 1000<<(id%11))
	}
	return many(count, func(string, int) *Owner {
		o := &Owner{Name: fmt.Sprint(rng.IntN(3)), AgeS: rng.Float64() * 3 * GraceS, Failed: rng.IntN(4) == 0, Taken: rng.IntN(2) == 0, InUse: rng.IntN(30) == 0, Spared: rng.IntN(30) == 0}
		if rng.IntN(6) == 0 {
			return &Owner{AgeS: o.AgeS, Parts: []Part{{Kind: Entry, Refs: []tree.Ref{draw()}, PrivateBytes: 4096}}}
		}
		o.Parts = []Part{{Kind: Record, PrivateBytes: rng.Int64N(5000)}, {Kind: Logs, PrivateBytes: 1 + rng.Int64N(50_000)}}
		for _, kind := range []Kind{OwnFiles, Intermediates, Results} {
			if rng.IntN(4) > 0 {
				o.Parts = append(o.Parts, part(kind, draw(), draw()))
			}
		}
		return o
	})
}

// onDisk counts afresh what all parts take, but for those that have gone.
func onDisk(owners []*Owner, gone map[*Part]bool) (content, private int64) {
	c := newCounter()
	for _, o := range owners {
		for i := range o.Parts {
			p := &o.Parts[i]
			if !gone[p] && p.Kind != Record {
				c.Add(p.Refs...)
				private += p.PrivateBytes
			}
		}
	}
	return c.bytes, private
}

func TestAnyPlanKeepsTheRules(t *testing.T) {
	removals := 0
	for seed := range uint64(2000) {
		rng := rand.New(rand.NewPCG(seed, 1))
		owners := drawOwners(rng, 1+rng.IntN(60))
		limits := Limits{RetainBytes: 1 + rng.Int64N(30*mb), DiskBytes: 48 * mb, FreeBytes: rng.Int64N(12 * mb), ReserveBytes: 2 * mb, Demand: Demand{Purpose(rng.IntN(3)), rng.Int64N(2) * rng.Int64N(9*mb)}}
		counter := newCounter()
		plan := Decide(owners, counter, limits)
		fail := func(format string, args ...any) { t.Fatalf("seed %d: %s", seed, fmt.Sprintf(format, args...)) }
		removals += len(plan.Removals)

		gone := map[*Part]bool{}
		for _, r := range plan.Removals {
			isYoung := r.Part.Kind == Results && !r.Owner.Taken && r.Owner.AgeS < GraceS
			if gone[r.Part] || isYoung || r.Owner.InUse || r.Part.Kind == Entry && r.Reason != LowDisk {
				fail("it removes %s of %+v", kindNames[r.Part.Kind], r.Owner)
			}
			gone[r.Part] = true
		}
		contentBefore, privateBefore := onDisk(owners, nil)
		content, private := onDisk(owners, gone)
		if counter.bytes != content {
			fail("the counter is left with %d bytes, not %d, so the sweep would be wrong", counter.bytes, content)
		}

		// With all gone that may go, this is what would be left.
		all := map[*Part]bool{}
		inUse := false
		for _, o := range owners {
			inUse = inUse || o.InUse || o.Spared
			for i := range o.Parts {
				p := &o.Parts[i]
				all[p] = !o.InUse && (p.Kind != Results || o.Taken || o.AgeS >= GraceS)
				if gone[o.Find(Record)] && !gone[p] {
					fail("a part outlives its record")
				}
			}
		}
		leastContent, leastPrivate := onDisk(owners, all)
		spare := limits.FreeBytes - limits.ReserveBytes - limits.Demand.Bytes + contentBefore + privateBefore
		if limits.Demand.Purpose == NewWork && spare-leastContent-leastPrivate > 0 && spare-content-private < 0 {
			fail("the work could have been let in")
		}
		if !inUse && plan.CountedBytes > max(limits.RetainBytes, plan.Untaken.Bytes+plan.RecordBytes) && !slices.ContainsFunc(plan.Removals, isForDisk) {
			fail("%d bytes count, with a limit of %d", plan.CountedBytes, limits.RetainBytes)
		}
		if plan.CountedBytes > plan.RetainedBytes || plan.RetainedBytes > content+private+plan.RecordBytes {
			fail("it reports %d bytes, of which %d count, but there are %d", plan.RetainedBytes, plan.CountedBytes, content+private)
		}
	}
	if removals < 10_000 {
		t.Errorf("only %d removals were tried", removals)
	}
}

func isForDisk(r Removal) bool { return r.Reason == LowDisk }

func TestNothingGoesWhileSomethingOfLessWorthStays(t *testing.T) {
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 2))
		worth := map[*Part]int{}
		owners := many(40, func(name string, _ int) *Owner {
			o := result(name, GraceS*(1+rng.Float64()), rng.IntN(2) == 0, mb+rng.Int64N(mb), Part{Kind: Logs, PrivateBytes: 1 + rng.Int64N(mb)})
			switch {
			case rng.IntN(4) == 0:
				o.Failed = true
				worth[&o.Parts[0]], worth[&o.Parts[1]] = 3, 3
			case o.Taken:
				worth[&o.Parts[0]], worth[&o.Parts[1]] = 0, 1
			default:
				worth[&o.Parts[0]], worth[&o.Parts[1]] = 0, 2
			}
			return o
		})
		highest := 0
		for _, r := range Decide(owners, newCounter(), limit(2*mb+rng.Int64N(80*mb))).Removals {
			highest = max(highest, worth[r.Part])
			delete(worth, r.Part)
		}
		for _, left := range worth {
			if left < highest {
				t.Fatalf("seed %d: one of worth %d stays, and one of %d goes", seed, left, highest)
			}
		}
	}
}

func TestTheWorkGrowsWithTheParts(t *testing.T) {
	const count = 100_000
	c := newCounter()
	owners := many(count, func(name string, i int) *Owner {
		return result(name, float64(i), true, 1000, Part{Kind: Record, PrivateBytes: 1000})
	})
	plan := Decide(owners, c, Limits{RetainBytes: 40 * mb, DiskBytes: 400 * mb, FreeBytes: 0})
	if len(plan.Removals) < count/2 || c.calls > 16*count {
		t.Errorf("%d removals took %d counts", len(plan.Removals), c.calls)
	}
}
