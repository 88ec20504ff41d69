package transfer

import (
	"cmp"
	"errors"
	"slices"

	"github.com/verge-runtime/verge/runtime/internal/tree"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

type stage uint8

const (
	asking stage = iota // whether the destination has it already
	moving
	ended
)

// job is how far a Job has come.
type job struct {
	Job
	stage       stage
	wanted      []tree.Blob // in this pass; parts are cut from them as if they lay end to end
	todo        []part      // that come before next: the question, and those to be sent again
	next, limit int64       // offsets
	steps       []*step
	queue       *queue // in which it waits

	passes, failures int
	left             int64 // the bytes that its destination may yet want, so that no answer can keep it going
	resting          bool
	restsUntil       float64
}

type part struct{ offset, bytes int64 }

type step struct {
	part
	queue  *queue // whose links it holds
	cancel func()
}

func byID(a, b *job) int { return cmp.Compare(a.ID, b.ID) }

// begin asks first, unless sending the file costs no more than asking.
func (j *job) begin() {
	const listingBytesEach = 5 << 10 // for a name and a link's target, however long
	j.left = mostPasses * (j.Ref.Bytes() + int64(j.Ref.Count())*listingBytesEach)
	if j.Ref.Kind == tree.File && j.Ref.Size > 0 && j.Ref.Size <= wire.InlineBytes {
		_ = j.beginMoving([]tree.Blob{j.Ref.Blob}) // it is the first pass
		return
	}
	j.beginAsking()
}

func (j *job) beginAsking() { j.stage, j.todo = asking, []part{{}} }

var errVanishing = errors.New("its parts keep vanishing from the node that is to receive it")

// beginMoving fails if the job has ceased to get anywhere.
func (j *job) beginMoving(wanted []tree.Blob) error {
	if !slices.Equal(wanted, j.wanted) {
		j.passes = 0
	}
	j.passes++
	j.stage, j.wanted = moving, wanted
	j.next, j.limit = 0, 0
	for _, b := range wanted {
		if b.Size <= 0 || b.Size > j.left {
			return errVanishing
		}
		j.limit += b.Size
		j.left -= b.Size
	}
	if j.passes > mostPasses {
		return errVanishing
	}
	return nil
}

func (j *job) nextPart() (_ part, found bool) {
	if len(j.todo) > 0 {
		return j.todo[0], true
	}
	return part{j.next, min(j.Route.partBytes(), j.limit-j.next)}, j.stage == moving && j.next < j.limit
}

func (j *job) takePart() part {
	taken, _ := j.nextPart()
	if len(j.todo) > 0 {
		j.todo = j.todo[1:]
	} else {
		j.next += taken.bytes
	}
	return taken
}
