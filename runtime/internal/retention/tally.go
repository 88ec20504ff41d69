package retention

import (
	"slices"

	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/retention/evict"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// tally is what the last sweep found and what has happened since. It says when another is worth its
// cost, which grows with all that is stored. It has no clock and no I/O.
type tally struct {
	limitBytes int64
	addedBytes int64 // to the blob store, since it was opened
	last       survey
	since      changes
	// recent has the bytes that the latest workflows wrote, newest last.
	recent [8]int64
}

// survey is the outcome of a sweep.
type survey struct {
	evict.Totals
	atS        float64 // of uptime
	size       int     // the records and blobs that it went through
	freeBytes  int64   // afterwards
	addedBytes int64
	heldBytes  int64 // by unfinished work
	failed     bool
	// These are the first to come of age: of all untaken results, and of those that count towards the limit.
	oldest, oldestCounted untakenResult
}

// untakenResult is the zero value if there is none.
type untakenResult struct {
	id    string
	doneS float64 // the uptime at which it comes of age
}

// changes count content as if none were shared.
type changes struct {
	contentBytes, untakenBytes int64
	privateBytes, recordBytes  int64
	droppedBytes               int64
	fetches                    int
}

func bytesOf(entries []tree.Entry) (bytes int64) {
	for _, e := range entries {
		bytes += e.Ref.Bytes() + int64(e.Ref.Count())*blockBytes
	}
	return bytes
}

const (
	blockBytes = 4096
	// listBytes is what a workflow's folder takes with the list of its results.
	listBytes = 2 * blockBytes
)

func (t *tally) ended(w *store.Retained, droppedBytes int64) {
	results, intermediates := bytesOf(w.Results), bytesOf(w.Intermediates)
	t.since.contentBytes += results + intermediates + bytesOf(w.Own)
	t.since.privateBytes += w.LogBytes
	t.since.recordBytes += w.RecordBytes
	t.since.droppedBytes += droppedBytes
	if results > 0 {
		t.since.privateBytes += listBytes
	}
	if results > 0 && !w.Taken {
		t.since.untakenBytes += results + listBytes + w.RecordBytes
	}
	t.wrote(results + intermediates + droppedBytes)
}

func (t *tally) wrote(bytes int64) {
	if bytes > 0 {
		t.recent = [8]int64(append(t.recent[1:], bytes))
	}
}

func (t *tally) peakBytes() int64 { return slices.Max(t.recent[:]) }

// usualBytes is what the next workflow will very likely write. It counts only while results that may not
// go are in the way: nothing else would ever make the room, and the next workflow may be a small one.
func (t *tally) usualBytes() int64 {
	if t.last.Untaken.Bytes+t.since.untakenBytes == 0 {
		return 0
	}
	return slices.Min(t.recent[len(t.recent)-3:])
}

// swept takes in a sweep that began when the tally was as before. What has happened meanwhile still counts as a change.
func (t *tally) swept(found survey, before *tally) {
	if t.peakBytes() == 0 {
		t.recent = before.recent
	}
	t.last = found
	t.last.addedBytes = before.addedBytes
	t.since.contentBytes -= before.since.contentBytes
	t.since.untakenBytes -= before.since.untakenBytes
	t.since.privateBytes -= before.since.privateBytes
	t.since.recordBytes -= before.since.recordBytes
	t.since.droppedBytes -= before.since.droppedBytes
	t.since.fetches -= before.since.fetches
}

func (t *tally) hasComeOfAge(nowS float64) bool {
	return t.last.oldest.id != "" && nowS >= t.last.oldest.doneS
}

// growth is at least what ended workflows have gained since the sweep.
func (t *tally) growth() int64 {
	newBytes := t.addedBytes - t.last.addedBytes + t.last.heldBytes
	return min(t.since.contentBytes, newBytes) + t.since.privateBytes + t.since.recordBytes
}

func (t *tally) untakenGrowth() int64 { return min(t.since.untakenBytes, t.growth()) }

// mayRefuse reports whether results that may not go could be over the limit.
func (t *tally) mayRefuse() bool { return t.last.Untaken.CountedBytes+t.untakenGrowth() > t.limitBytes }

// isStale reports whether a sweep could find other than the last one did, the disk apart.
func (t *tally) isStale(nowS float64) bool {
	return t.since != changes{} || t.last.failed || t.hasComeOfAge(nowS)
}

// hasRoom reports whether some bytes would leave the headroom free.
func (t *tally) hasRoom(space datadir.Space, bytes int64) bool {
	return space.SpareBytes() > bytes+t.last.HeadroomBytes
}

// isHopeless reports whether the last sweep has shown that some bytes cannot fit, and nothing has changed since.
func (t *tally) isHopeless(nowS float64, space datadir.Space, bytes int64) bool {
	const noiseBytes = 64 << 10
	isAsItWas := !t.isStale(nowS) && t.addedBytes == t.last.addedBytes && space.FreeBytes > t.last.freeBytes-noiseBytes && nowS < t.last.atS+60
	return isAsItWas && t.last.IsDiskShort && space.SpareBytes()+t.last.RemovableBytes <= bytes
}

// restS is the least time between two sweeps, even when room is short. It keeps them to a fraction of one core.
func (t *tally) restS() float64 {
	const quickSize = 5000
	if t.last.failed {
		return 5
	}
	return float64(max(t.last.size-quickSize, 0)) * 100e-6
}

// nextSweep returns how long until one is due, if one ever is as things stand.
func (t *tally) nextSweep(nowS float64, space datadir.Space) (waitS float64, isPending bool) {
	after := func(gapS float64) (float64, bool) { return t.last.atS + max(gapS, t.restS()) - nowS, true }
	isStale, size := t.isStale(nowS), float64(t.last.size)
	hasFilled := space.FreeBytes < t.last.freeBytes-t.last.HeadroomBytes/8
	switch {
	case t.last.failed:
		return after(60)
	case space.SpareBytes() <= t.last.HeadroomBytes && (isStale || hasFilled):
		return after(0)
	case isStale && t.last.RetainedBytes+t.growth() > t.limitBytes && t.mayRemove(nowS):
		return after(0)
	case t.since.recordBytes > 0 && t.last.RecordBytes+t.since.recordBytes > space.DiskBytes/evict.RecordShare:
		return after(1)
	case float64(t.since.droppedBytes) > size*(16<<10):
		return after(1)
	case t.since.droppedBytes > 0: // a second for a small store, and about an hour for 100,000 workflows
		return after(1 + size*size/1e7)
	case t.addedBytes > t.last.addedBytes: // an upload that broke off leaves no other trace
		return after(max(600, size))
	}
	return 0, false
}

// mayRemove is asked beyond the limit, where what is exempt from it or may not go can keep the total for long.
func (t *tally) mayRemove(nowS float64) bool {
	hasHuge := t.last.Untaken.Bytes > t.last.Untaken.CountedBytes
	isOver := t.last.CountedBytes+t.growth() > t.limitBytes
	return isOver || t.last.SparedBytes > 0 || hasHuge && (t.since.fetches > 0 || t.hasComeOfAge(nowS))
}
