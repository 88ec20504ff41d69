package transfer

import (
	"cmp"
	"errors"
	"slices"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/tree"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

type stage uint8

const (
	asking stage = iota // whether the destination has it already
	moving              // through the gateway
	pulling
	ended
)

// job is how far a Job has come.
type job struct {
	Job
	stage  stage
	wanted []blob.Piece // in this pass; parts are cut from them as if they lay end to end
	todo   []part       // the question, or what is still to be sent of those
	small  bool         // this pass is
	steps  []*step
	queue  *queue // in which it waits

	pulls            pulls
	passes, failures int
	left             int64 // the bytes that its destination may yet want, so that no answer can keep it going
	resting          bool
	restsUntil       float64
}

type part struct{ offset, bytes int64 }

// takeFirst cuts up to so many bytes from the start of the first part.
func takeFirst(parts []part, mostBytes int64) (taken part, rest []part) {
	first := parts[0]
	if first.bytes <= mostBytes {
		return first, parts[1:]
	}
	parts[0] = part{first.offset + mostBytes, first.bytes - mostBytes}
	return part{first.offset, mostBytes}, parts
}

type step struct {
	part
	route   *route
	links   []*link // on which it has its turn
	beganAt float64
	cancel  func()
}

func byID(a, b *job) int { return cmp.Compare(a.ID, b.ID) }

// begin asks first, unless sending the file costs little more than asking.
func (j *job) begin(mayPull bool) {
	j.allow()
	switch {
	case j.Ref.Kind != tree.File || j.Ref.Size == 0 || j.Ref.Size > wire.SmallBytes:
		j.beginAsking()
	case mayPull:
		j.beginPulling()
	default:
		_ = j.beginMoving([]blob.Piece{blob.Whole(j.Ref.Blob)}) // it is the first pass
	}
}

func (j *job) allow() {
	const listingBytesEach = 5 << 10 // for a name and a link's target, however long
	j.left = mostPasses * (j.Ref.Bytes() + int64(j.Ref.Count())*listingBytesEach)
	j.passes = 0
}

func (j *job) beginPulling() {
	j.stage, j.todo = pulling, []part{{}}
	j.small = j.Ref.Size+j.Ref.BytesWithin <= wire.SmallBytes
}

// dropPass sends no more of this pass.
func (j *job) dropPass() {
	for _, p := range j.todo {
		j.left += p.bytes
	}
	j.todo = nil
}

func (j *job) beginAsking() { j.stage, j.todo, j.small = asking, []part{{}}, true }

var errVanishing = errors.New("its parts keep vanishing from the node that is to receive it")

// beginMoving fails if the job has ceased to get anywhere.
func (j *job) beginMoving(wanted []blob.Piece) error {
	if !slices.Equal(wanted, j.wanted) {
		j.passes = 0
	}
	j.passes++
	var all part
	for _, p := range wanted {
		if !p.IsValid() || p.Bytes > j.left {
			return errVanishing
		}
		all.bytes += p.Bytes
		j.left -= p.Bytes
	}
	if j.passes > mostPasses {
		return errVanishing
	}
	j.stage, j.wanted = moving, wanted
	j.todo, j.small = []part{all}, all.bytes <= wire.SmallBytes
	return nil
}

// putBack has a part sent again. Parts go in order, as only a blob's unbroken start outlasts a crash.
func (j *job) putBack(p part) {
	at, _ := slices.BinarySearchFunc(j.todo, p, func(a, b part) int { return cmp.Compare(a.offset, b.offset) })
	j.todo = slices.Insert(j.todo, at, p)
}
