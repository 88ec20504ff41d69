package transfer

import (
	"errors"
	"slices"

	"github.com/verge-runtime/verge/core/backoff"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// Line is an agent's connection for parcels, and its clock.
type Line interface {
	Now() float64
	After(seconds float64, do func())
	// HangUp drops the connection, so that the next fragment opens another.
	HangUp()
}

// Parcel is a part of a file, or a large message, that is to cross a link.
type Parcel struct {
	Bytes     int64
	IsMessage bool
	// Carry moves a fragment, and later says what the gateway's clock read as it did its share.
	// An error is final if it is a wire.Refusal.
	Carry func(offset, bytes int64, done func(gatewayS float64, err error))
	Done  func(error)
}

// Direction is that in which a Pipe carries.
type Direction uint8

// The directions.
const (
	ToGateway Direction = iota
	FromGateway
)

// Pipe carries parcels in one direction of an agent's link, in fragments, as fast as a Window lets it. Nothing
// limits how long a parcel takes, only how long the link may deliver nothing. After a break each goes on where it was.
type Pipe struct {
	line      Line
	direction Direction
	window    Window

	parcels     []*parcel
	fragments   []*fragment // on their way
	wasMessage  bool        // the last fragment was of one
	breaks      int         // since the last fragment arrived
	brokenSince float64
	resting     bool
	watching    bool
}

type parcel struct {
	Parcel
	unsent  []part
	arrived int64
}

type fragment struct {
	part
	parcel *parcel
	flight Flight
}

// giveUpS is how long a link may deliver nothing before its parcels fail.
const giveUpS = 60

var (
	// patience grows, for a link so slow that even one fragment takes long.
	patience     = backoff.Policy{FirstS: 10, LongestS: 40}
	betweenDials = backoff.Policy{FirstS: 0.1, LongestS: 2}

	errStalled = errors.New("the link to the gateway has ceased to deliver anything")
)

// NewPipe returns an idle pipe. It is not safe for concurrent use.
func NewPipe(line Line, direction Direction) *Pipe { return &Pipe{line: line, direction: direction} }

// Bps is the measured bandwidth, or 0.
func (p *Pipe) Bps() float64 { return p.window.Bps(p.line.Now()) }

// Add takes a parcel of at least one byte. One that is cancelled does not call Done.
func (p *Pipe) Add(spec Parcel) (cancel func()) {
	if len(p.parcels) == 0 {
		p.breaks = 0
	}
	added := &parcel{Parcel: spec, unsent: []part{{0, spec.Bytes}}}
	p.parcels = append(p.parcels, added)
	p.pump()
	return func() { p.remove(added) }
}

func (p *Pipe) remove(gone *parcel) (wasThere bool) {
	i := slices.Index(p.parcels, gone)
	if i >= 0 {
		p.parcels = slices.Delete(p.parcels, i, i+1)
	}
	return i >= 0
}

func (p *Pipe) end(ended *parcel, err error) {
	if p.remove(ended) {
		ended.Done(err)
	}
}

// next has messages and files take turns, so that neither keeps the other waiting.
func (p *Pipe) next() (first *parcel) {
	for _, waiting := range p.parcels {
		switch {
		case len(waiting.unsent) == 0:
		case waiting.IsMessage != p.wasMessage:
			return waiting
		case first == nil:
			first = waiting
		}
	}
	return first
}

func (p *Pipe) pump() {
	for !p.resting {
		next, room := p.next(), p.window.Room(p.line.Now(), wire.MaxFragmentBytes)
		if next == nil || room == 0 {
			break
		}
		f := &fragment{parcel: next}
		f.part, next.unsent = takeFirst(next.unsent, room)
		f.flight = p.window.Send(p.line.Now(), f.bytes)
		p.fragments = append(p.fragments, f)
		p.wasMessage = next.IsMessage
		next.Carry(f.offset, f.bytes, func(gatewayS float64, err error) { p.carried(f, gatewayS, err) })
	}
	p.watch()
}

func (p *Pipe) carried(f *fragment, gatewayS float64, err error) {
	i := slices.Index(p.fragments, f)
	if i < 0 { // it was given up at a break
		return
	}
	_, refused := errors.AsType[wire.Refusal](err)
	if err != nil && !refused {
		p.broken(err)
		return
	}
	p.fragments = slices.Delete(p.fragments, i, i+1)
	p.breaks = 0
	if refused {
		p.window.inFlight -= f.bytes
	} else {
		p.window.Arrived(p.line.Now(), f.flight, p.oneWayS(f, gatewayS))
		f.parcel.arrived += f.bytes
	}
	if refused || f.parcel.arrived == f.parcel.Bytes {
		p.end(f.parcel, err)
	}
	p.pump()
}

func (p *Pipe) oneWayS(f *fragment, gatewayS float64) float64 {
	if p.direction == ToGateway {
		return gatewayS - f.flight.sentAt
	}
	return p.line.Now() - gatewayS
}

// watch keeps one timer, for as long as fragments are on their way.
func (p *Pipe) watch() {
	if p.watching || len(p.fragments) == 0 {
		return
	}
	leftS := p.window.progressAt + patience.AfterS(p.breaks+1) - p.line.Now()
	if leftS <= 0 {
		p.broken(errStalled)
		return
	}
	p.watching = true
	p.line.After(min(leftS+0.001, patience.FirstS), func() {
		p.watching = false
		p.watch()
	})
}

// broken costs only the fragments that were on their way.
func (p *Pipe) broken(cause error) {
	now := p.line.Now()
	if p.breaks == 0 {
		p.brokenSince = p.window.progressAt
	}
	p.breaks++
	for _, f := range slices.Backward(p.fragments) {
		f.parcel.unsent = slices.Insert(f.parcel.unsent, 0, f.part)
	}
	p.fragments = nil
	p.window.Reset(now)
	p.line.HangUp()
	p.resting = true
	p.line.After(betweenDials.AfterS(p.breaks), func() {
		p.resting = false
		p.pump()
	})
	if now-p.brokenSince >= giveUpS {
		for _, failed := range slices.Clone(p.parcels) {
			p.end(failed, cause)
		}
	}
}
