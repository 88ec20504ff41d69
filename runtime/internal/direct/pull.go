package direct

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/transfer"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// Receiver fetches one piece of content.
type Receiver struct {
	Identity *Identity
	Blobs    *blob.Store
	// Wanted lists what is still lacking, and fails if there is no room for that.
	Wanted func() ([]blob.Piece, error)
	// Refuse makes the response to an error of the receiver's own disk.
	Refuse func(error) *wire.Response
}

// storeError is one of the receiver's own disk.
type storeError struct{ error }

func (r *Receiver) wanted() ([]blob.Piece, error) {
	wanted, err := r.Wanted()
	if err != nil {
		return nil, storeError{err}
	}
	return wanted, nil
}

// Pull fetches until the content is whole, or its time is up. What has come stays, however it ends.
func (r *Receiver) Pull(ctx context.Context, p *wire.Pull) *wire.Response {
	wanted, err := r.wanted()
	if err != nil || len(wanted) == 0 {
		return r.respond(nil, err == nil, err)
	}
	conn, err := r.Identity.dial(ctx, &p.Offer)
	if err != nil {
		return r.respond(&wire.Pulled{Unreachable: ctx.Err() == nil}, false, err)
	}
	defer conn.raw.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.raw.Close() })()

	s := &session{conn: conn, blobs: r.Blobs, began: time.Now(), forS: p.ForS}
	_, err = conn.Write(appendGrant(nil, p.Offer.Grant))
	for err == nil && len(wanted) > 0 && s.hasTime() {
		err = s.fetch(wanted)
		if err == nil {
			wanted, err = r.wanted()
		}
	}
	pulled := &wire.Pulled{Bytes: s.bytes, Bps: int64(s.window.Bps(s.now())), Damaged: errors.Is(err, blob.ErrMismatch)}
	return r.respond(pulled, err == nil && len(wanted) == 0, err)
}

func (r *Receiver) respond(pulled *wire.Pulled, complete bool, err error) *wire.Response {
	response := &wire.Response{Complete: complete}
	own, isOwn := errors.AsType[storeError](err)
	switch {
	case isOwn:
		response = r.Refuse(own.error)
	case err != nil:
		response.Error, response.Transient = err.Error(), true
	}
	response.Pulled = pulled
	return response
}

// session is the use of one connection.
type session struct {
	conn   *connection
	blobs  *blob.Store
	began  time.Time
	forS   float64
	window transfer.Window
	bytes  int64
}

const (
	fragmentBytes = 1 << 20
	mostInFlight  = 64
	// buffers let one fragment be read while another is hashed and written.
	buffers = 3
)

func (s *session) now() float64 { return time.Since(s.began).Seconds() }

// hasTime lets every session get somewhere.
func (s *session) hasTime() bool { return s.now() < s.forS || s.bytes == 0 }

type fragment struct {
	pieces []blob.Piece
	flight transfer.Flight
	data   []byte
}

// fetch asks, reads and stores side by side. A fault in any closes the connection, which ends the others.
func (s *session) fetch(wanted []blob.Piece) error {
	requests, arrived, free := make(chan []byte, mostInFlight), make(chan fragment, buffers), make(chan []byte, buffers)
	for range buffers {
		free <- nil
	}
	var helpers errgroup.Group
	helpers.Go(func() error { return s.store(arrived, free) })
	helpers.Go(func() error {
		for request := range requests {
			_, _ = s.conn.Write(request) // then reading fails too
		}
		return nil
	})
	err := s.read(wanted, requests, arrived, free)
	if err != nil {
		_ = s.conn.raw.Close()
		err = fmt.Errorf("reading from %s: %w", s.conn.RemoteAddr(), err)
	}
	close(requests)
	close(arrived)
	return cmp.Or(helpers.Wait(), err)
}

func (s *session) read(wanted []blob.Piece, requests chan<- []byte, arrived chan<- fragment, free <-chan []byte) error {
	var inFlight []fragment
	for asked, all := int64(0), blob.BytesOf(wanted); ; inFlight = inFlight[1:] {
		for asked < all && len(inFlight) < mostInFlight && s.hasTime() {
			bytes := min(s.window.Room(s.now(), fragmentBytes), all-asked)
			if bytes == 0 {
				break
			}
			f := fragment{pieces: blob.Cut(wanted, asked, bytes), flight: s.window.Send(s.now(), bytes)}
			requests <- appendPieces(nil, f.pieces)
			inFlight = append(inFlight, f)
			asked += bytes
		}
		if len(inFlight) == 0 {
			return nil
		}
		f := inFlight[0]
		f.data = slices.Grow((<-free)[:0], int(f.flight.Bytes))[:f.flight.Bytes]
		var sourceClock time.Duration
		if err := binary.Read(s.conn, binary.BigEndian, &sourceClock); err != nil {
			return err
		}
		if _, err := io.ReadFull(s.conn, f.data); err != nil {
			return err
		}
		s.window.Arrived(s.now(), f.flight, s.now()-sourceClock.Seconds())
		s.bytes += f.flight.Bytes
		arrived <- f
	}
}

func (s *session) store(arrived <-chan fragment, free chan<- []byte) (err error) {
	for f := range arrived {
		if err == nil {
			err = s.blobs.WritePart(f.pieces, f.data)
		}
		if err != nil {
			_ = s.conn.raw.Close()
		}
		free <- f.data
	}
	if err == nil || errors.Is(err, blob.ErrMismatch) {
		return err
	}
	return storeError{err}
}
