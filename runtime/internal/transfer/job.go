package transfer

import (
	"cmp"

	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

type stage uint8

const (
	asking stage = iota // whether the destination has it already
	moving
	keeping
	ended
)

// job is how far a Job has come.
type job struct {
	Job
	stage stage
	todo  []part // that come before next: the first, and those to be sent again
	next  int64  // offset
	limit int64  // the size of the whole, once a part has given it
	steps []*step
	queue *queue // in which it waits

	passes, failures int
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

// beginPass asks first, unless sending the file costs no more than asking.
func (j *job) beginPass() {
	j.passes++
	if j.Route.To != control.Gateway && (j.Cached || j.Bytes > wire.InlineBytes) {
		j.stage, j.todo = asking, []part{{}}
		return
	}
	j.beginMoving()
}

func (j *job) beginMoving() {
	first := part{0, j.Route.partBytes()}
	if j.Bytes <= wire.InlineBytes {
		first.bytes = wire.InlineBytes
	}
	j.stage, j.todo = moving, []part{first}
	j.next, j.limit = first.bytes, j.Bytes
}

func (j *job) nextPart() (_ part, found bool) {
	if len(j.todo) > 0 {
		return j.todo[0], true
	}
	return part{j.next, j.Route.partBytes()}, j.stage == moving && j.next < j.limit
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
