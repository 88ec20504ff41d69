package evict

import (
	"cmp"
	"slices"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Counter counts shared content once. Each method returns the bytes by which it has changed the total.
type Counter interface {
	Add(refs ...tree.Ref) int64
	Remove(refs ...tree.Ref) int64
}

// Limits is the room that there is.
type Limits struct {
	RetainBytes int64
	DiskBytes   int64 // the size of the disk
	FreeBytes   int64
	// ReserveBytes is the part of the disk that new work may not use.
	ReserveBytes int64
	Demand       Demand
	// PeakBytes is the most that a workflow has written of late.
	PeakBytes int64
}

// Demand is the room that some work is waiting for.
type Demand struct {
	Purpose Purpose
	Bytes   int64
}

// Purpose decides what may go for the sake of the disk. A task that is running may never stop writing,
// so only new work can cost what nobody has a copy of.
type Purpose uint8

// The purposes.
const (
	Upkeep  Purpose = iota
	NewWork         // it can begin only with all its Bytes
	Starved         // a task has filled the disk, and any more room may help
)

// Reason is the limit for which something goes.
type Reason uint8

// The reasons.
const (
	OverSize Reason = iota
	LowDisk
)

// Removal is one decision.
type Removal struct {
	Owner  *Owner
	Part   *Part
	Reason Reason
}

// Plan is what to remove, and how things stand afterwards.
type Plan struct {
	Removals []Removal
	Totals
	// OldestCounted is the oldest of those that Untaken.CountedBytes covers.
	OldestUntaken, OldestCounted *Owner
}

// Totals sums up what stays.
type Totals struct {
	// RetainedBytes is what ended workflows keep, and CountedBytes what of that counts towards the limit.
	RetainedBytes, CountedBytes int64
	SparedBytes                 int64 // of huge parts, which do not count for as long as their owners are spared
	RecordBytes                 int64
	// HeadroomBytes is the space, beyond the reserve, below which more should go.
	HeadroomBytes int64
	// RemovableBytes is what could still be freed. It is worked out only if IsDiskShort.
	RemovableBytes int64
	IsDiskShort    bool
	Untaken        Untaken
}

// Untaken sums up the results that may not go yet.
type Untaken struct {
	Count int
	Bytes int64
	// CountedBytes leaves out the largest, if that is huge. New work is refused while it is over the limit.
	CountedBytes int64
	Counted      int // the results that CountedBytes covers
}

// RecordShare is the part of a disk that records may take. Not every database can give its space
// back, so they must be held back before the disk is full.
const RecordShare = 8

// Decide makes a Plan. It sorts the owners. The counter comes with all that must stay for other reasons,
// and is left with all that stays.
func Decide(owners []*Owner, counter Counter, limits Limits) Plan {
	slices.SortStableFunc(owners, func(a, b *Owner) int { return cmp.Compare(b.AgeS, a.AgeS) })
	p := planner{counter: counter, limits: limits, owners: owners, items: rankFiles(owners, limits)}
	for _, o := range owners {
		p.RecordBytes += o.recordBytes()
	}
	p.count()
	for _, step := range []func(){p.trimRecords, p.fitLimit, p.fitDisk} {
		before := len(p.Removals)
		step()
		if len(p.Removals) > before {
			p.recount()
		}
	}
	return p.Plan
}

type planner struct {
	Plan
	counter    Counter
	limits     Limits
	owners     []*Owner
	items      []item
	freedBytes int64 // on the disk
}

func (p *planner) add(it *item) int64 {
	it.removed = false
	return it.PrivateBytes + p.counter.Add(it.Refs...)
}

func (p *planner) remove(it *item) int64 {
	it.removed = true
	return it.PrivateBytes + p.counter.Remove(it.Refs...)
}

// isExempt reports whether a part is left out when others are measured against the limit.
func (it *item) isExempt() bool {
	return it.Kind == Entry || it.rank == latestCache || it.huge && (it.rank == protected || it.owner.Spared)
}

func (p *planner) addAll(matches func(*item) bool) (bytes int64) {
	for i := range p.items {
		if matches(&p.items[i]) {
			bytes += p.add(&p.items[i])
		}
	}
	return bytes
}

// count adds what is exempt first, so that content which others share with it is exempt too.
func (p *planner) count() {
	p.addAll(func(it *item) bool { return it.Kind == Entry })
	var hugeBytes, largest int64
	var uncounted *item
	for i := range p.items {
		it := &p.items[i]
		if it.huge && it.rank == protected {
			bytes := p.add(it)
			hugeBytes += bytes
			if bytes > largest {
				largest, uncounted = bytes, it
			}
		}
	}
	untakenBytes := p.addAll(func(it *item) bool { return it.rank == protected && !it.huge })
	latestBytes := p.addAll(func(it *item) bool { return it.rank == latestCache })
	p.SparedBytes = p.addAll(func(it *item) bool {
		return it.isExempt() && it.Kind != Entry && it.rank != latestCache && it.rank != protected
	})
	p.CountedBytes = untakenBytes + p.addAll(func(it *item) bool { return it.rank != protected && !it.isExempt() })
	p.CountedBytes += p.RecordBytes
	p.RetainedBytes = p.CountedBytes + hugeBytes + latestBytes + p.SparedBytes

	p.Untaken, p.OldestCounted = Untaken{Bytes: untakenBytes + hugeBytes}, nil
	for i := range p.items {
		it := &p.items[i]
		if it.rank == protected {
			p.Untaken.Count++
			p.Untaken.Bytes += it.owner.recordBytes()
			p.OldestUntaken = cmp.Or(p.OldestUntaken, it.owner)
		}
		if it.rank == protected && it != uncounted {
			p.Untaken.Counted++
			p.OldestCounted = cmp.Or(p.OldestCounted, it.owner)
		}
	}
	p.Untaken.CountedBytes = p.Untaken.Bytes - largest
}

// recount is needed because content that was exempt for the sake of one part may count for another.
func (p *planner) recount() {
	p.items = slices.DeleteFunc(p.items, func(it item) bool { return it.removed })
	for i := range p.items {
		p.remove(&p.items[i])
	}
	p.count()
}

// Find returns its part of some kind, or nil.
func (o *Owner) Find(kind Kind) *Part {
	for i := range o.Parts {
		if o.Parts[i].Kind == kind {
			return &o.Parts[i]
		}
	}
	return nil
}

func (o *Owner) recordBytes() int64 {
	record := o.Find(Record)
	if record == nil {
		return 0
	}
	return record.PrivateBytes
}

// lowMark is where removal stops. The gap to the limit pays for the next count.
func lowMark(limitBytes int64) int64 { return limitBytes - limitBytes/16 }

// evict is remove, for good.
func (p *planner) evict(it *item, reason Reason) {
	p.freedBytes += p.remove(it)
	p.Removals = append(p.Removals, Removal{it.owner, it.Part, reason})
}

// trimRecords removes whole workflows, those with the least to lose first, once their records crowd out files.
func (p *planner) trimRecords() {
	const leastBytes = 64 << 10 // so that even a tiny limit leaves a trace of what went
	mostBytes, reason := p.limits.DiskBytes/RecordShare, LowDisk
	share := max(p.limits.RetainBytes/4, leastBytes)
	if p.CountedBytes > p.limits.RetainBytes && share < mostBytes {
		mostBytes, reason = share, OverSize
	}
	if p.RecordBytes <= mostBytes {
		return
	}
	files := map[*Owner][]*item{}
	worth := map[*Owner]rank{}
	for i := range p.items {
		it := &p.items[i]
		files[it.owner] = append(files[it.owner], it)
		worth[it.owner] = it.rank // they come in that order
	}
	byWorth := slices.SortedStableFunc(slices.Values(p.owners), func(a, b *Owner) int { return cmp.Compare(worth[a], worth[b]) })
	for _, o := range byWorth {
		if p.RecordBytes <= lowMark(mostBytes) || worth[o] == protected {
			return
		}
		record := o.Find(Record)
		if record == nil || o.InUse || o.Spared {
			continue
		}
		for _, it := range files[o] {
			p.evict(it, reason)
		}
		p.Removals = append(p.Removals, Removal{o, record, reason})
		p.RecordBytes -= record.PrivateBytes
	}
}

func (p *planner) fitLimit() {
	limit := p.limits.RetainBytes
	p.free(p.CountedBytes-limit, p.CountedBytes-lowMark(limit), OverSize, func(it *item) bool { return !it.isExempt() && !it.owner.Spared })
}

const (
	mostHeadroomBytes = 1 << 30
	// workingBytes lets the database record the work that is running.
	workingBytes = 1 << 20
)

// fitDisk keeps space free for the tasks that are to run, whose outputs have no known size. That headroom is a share of what
// retention could free, not of the disk: what others have put there is no reason to remove everything.
func (p *planner) fitDisk() {
	demand, freedBefore := p.limits.Demand, p.freedBytes
	spare := p.limits.FreeBytes + p.freedBytes - p.limits.ReserveBytes
	ample := max(mostHeadroomBytes, 2*p.limits.PeakBytes)
	if spare >= demand.Bytes+ample {
		p.HeadroomBytes = ample / 2
		return
	}
	p.IsDiskShort = true
	removable := p.removableBytes()
	defer func() { p.RemovableBytes = removable - (p.freedBytes - freedBefore) }()
	upTo := func(highest rank) func(*item) bool {
		return func(it *item) bool { return it.rank <= highest && (it.rank != hugeUntaken || highest > taken) }
	}
	room := spare + removable - demand.Bytes
	p.HeadroomBytes = p.headroom(spare + removable)
	short := demand.Bytes + p.headroom(room) - spare + 1
	wished := short + p.headroom(room)/4
	switch {
	case room > 0 && demand.Purpose == NewWork:
		p.free(short, wished, LowDisk, upTo(failed))
	case room > 0 && demand.Purpose == Upkeep, demand.Purpose == Starved && removable > spare/8:
		p.free(short, wished, LowDisk, upTo(taken))
	default: // no removal would let the work in
		p.free(1-spare, 1-spare, LowDisk, upTo(latestCache))
	}
	short = workingBytes - p.limits.FreeBytes - p.freedBytes
	if short <= removable-(p.freedBytes-freedBefore) {
		p.free(short, short, LowDisk, upTo(taken))
	}
}

func (p *planner) headroom(roomBytes int64) int64 {
	return max(min(roomBytes/4, mostHeadroomBytes), min(2*p.limits.PeakBytes, roomBytes/2), 0)
}

func (it *item) mayGo() bool { return !it.removed && it.rank != protected && !it.owner.InUse }

func (p *planner) removableBytes() (bytes int64) {
	var tried []*item
	for i := range p.items {
		it := &p.items[i]
		if it.mayGo() {
			bytes += p.remove(it)
			tried = append(tried, it)
		}
	}
	for _, it := range tried {
		p.add(it)
	}
	return bytes
}

// free removes parts in order until it has the bytes that are needed, and goes on to those that are wished
// for as long as that costs nothing of a higher rank.
func (p *planner) free(needed, wished int64, reason Reason, eligible func(*item) bool) {
	if needed <= 0 {
		return
	}
	var chosen []*item
	var freed int64
	tookHuge := false
	for i := range p.items {
		it := &p.items[i]
		if !it.mayGo() || !eligible(it) {
			continue
		}
		if freed >= wished || freed >= needed && it.rank > chosen[len(chosen)-1].rank {
			break
		}
		freed += p.remove(it)
		chosen = append(chosen, it)
		tookHuge = tookHuge || it.huge
	}
	// What frees nothing, because its content stays for another, stays too. So does what a huge one has made room for.
	var going []*item
	for _, it := range slices.Backward(chosen) {
		cost := p.add(it)
		if cost == 0 || tookHuge && freed-cost >= wished {
			freed -= cost
			continue
		}
		p.remove(it)
		going = append(going, it)
	}
	for _, it := range going {
		p.add(it)
	}
	for _, it := range slices.Backward(going) {
		p.evict(it, reason)
	}
}
