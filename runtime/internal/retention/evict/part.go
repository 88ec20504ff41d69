// Package evict decides what retention removes early, and when it refuses new work instead. It has no
// clock and no I/O.
package evict

import (
	"cmp"
	"slices"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Kind is what a Part is.
type Kind uint8

// The kinds.
const (
	OwnFiles      Kind = iota // what a retry cannot make again; after a success, only a cache
	Intermediates             // what a retry can make again
	Logs
	Results
	Entry  // of a published folder
	Record // its rows in the database; all its other parts go with it
)

// Owner is an ended workflow, or an entry of a published folder.
type Owner struct {
	Seq    int64 // of the workflow
	Name   string
	AgeS   float64
	Failed bool // or cancelled
	Taken  bool // its results have been fetched or published
	InUse  bool // it is being retried or published, so nothing of it may go
	// Spared marks the latest workflow, and the latest failure. They lose nothing for the limit, only for the disk.
	Spared bool
	Parts  []Part
}

// Part is what is removed at once.
type Part struct {
	Kind Kind
	Refs []tree.Ref // content, which others may share
	// PrivateBytes is what it takes apart from that.
	PrivateBytes int64
}

// Bytes is its size if it shared nothing.
func (p *Part) Bytes() int64 {
	bytes := p.PrivateBytes
	for _, ref := range p.Refs {
		bytes += ref.Bytes()
	}
	return bytes
}

// GraceS is how long a result that nobody has taken is safe.
const GraceS = 24 * 60 * 60

// rank is the order of removal.
type rank uint8

const (
	cache rank = iota
	latestCache
	scraps
	hugeTaken
	hugeUntaken
	taken
	untaken
	failed
	protected
)

// item is a Part as it stands in one Plan.
type item struct {
	*Part
	owner   *Owner
	rank    rank
	huge    bool // it takes the room of many others
	removed bool
}

func (it *item) isProtected() bool {
	return it.Kind == Results && !it.owner.Taken && it.owner.AgeS < GraceS
}

func (it *item) findRank() rank {
	isHugeResult := it.huge && (it.Kind == Results || it.Kind == Entry)
	switch {
	case it.isProtected():
		return protected
	case it.Kind == Intermediates:
		return scraps
	case isHugeResult && it.owner.Taken:
		return hugeTaken
	case isHugeResult:
		return hugeUntaken
	case it.owner.Failed:
		return failed
	case it.Kind == OwnFiles:
		return cache
	case it.Kind == Logs:
		return scraps
	case it.owner.Taken || it.Kind == Entry:
		return taken
	}
	return untaken
}

// rankFiles lists all parts but the records, in the order of removal. The owners are oldest first.
func rankFiles(owners []*Owner, limits Limits) (items []item) {
	hugeBytes := hugeAbove(owners, min(limits.RetainBytes, limits.DiskBytes))
	for _, o := range owners {
		for i := range o.Parts {
			it := item{Part: &o.Parts[i], owner: o}
			if it.Kind == Record {
				continue
			}
			it.huge = it.Bytes() > hugeBytes
			it.rank = it.findRank()
			items = append(items, it)
		}
	}
	markLatest(items, limits.RetainBytes)
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(a.rank, b.rank) })
	return items
}

// hugeAbove returns the size beyond which a result would push out many others: it takes a tenth of all
// the room, and ten times what is usual. One that is larger than all the room always is.
func hugeAbove(owners []*Owner, roomBytes int64) int64 {
	var sizes []int64
	for _, o := range owners {
		for i := range o.Parts {
			if o.Parts[i].Kind == Results {
				sizes = append(sizes, o.Parts[i].Bytes())
			}
		}
	}
	if len(sizes) == 0 {
		return roomBytes
	}
	slices.Sort(sizes)
	return min(max(roomBytes/10, 10*sizes[(len(sizes)-1)/2]), roomBytes)
}

// markLatest finds the own files that the next submissions are likely to need: those of the last run of
// each name. Were they to count towards the limit, a site that has reached it would upload its model for every run.
func markLatest(oldestFirst []item, mostBytes int64) {
	const mostNames = 8
	seen := map[string]bool{}
	for i := len(oldestFirst) - 1; i >= 0 && len(seen) < mostNames; i-- {
		it := &oldestFirst[i]
		if it.rank != cache || seen[it.owner.Name] || it.Bytes() > mostBytes {
			continue
		}
		seen[it.owner.Name] = true
		mostBytes -= it.Bytes()
		it.rank = latestCache
	}
}
