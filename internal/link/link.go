// Package link is a network link on loopback that tests and benchmarks can cut or slow down.
package link

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Link forwards connections. Each direction has one rate, which they all share.
type Link struct {
	net.Listener
	limits [2]*rate.Limiter
	cut    atomic.Bool
	// Bytes counts what has taken up the link, in both directions.
	Bytes atomic.Int64
	// DelayNS is added to all that crosses, in each direction.
	DelayNS atomic.Int64
	conns   sync.Map
}

const chunkBytes = 16 << 10

// To returns a link to an address. With a rate of 0 it has no limit.
func To(address string, bytesPerS float64) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l, limit := &Link{Listener: listener}, rate.Inf
	if bytesPerS > 0 {
		limit = rate.Limit(bytesPerS)
	}
	l.limits = [2]*rate.Limiter{rate.NewLimiter(limit, chunkBytes), rate.NewLimiter(limit, chunkBytes)}
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			far, err := net.Dial("tcp", address)
			if err != nil {
				_ = near.Close()
				continue
			}
			l.conns.Store(near, far)
			go l.forward(near, far, l.limits[0])
			go l.forward(far, near, l.limits[1])
		}
	}()
	return l, nil
}

// Cut has the link go silent, as a pulled cable does, or with false come back. Connections
// that it has cut do not survive.
func (l *Link) Cut(cut bool) {
	if l.cut.Swap(cut) && !cut {
		l.conns.Range(func(near, _ any) bool {
			_ = near.(net.Conn).Close()
			return true
		})
	}
}

type chunk struct {
	data  []byte
	dueAt time.Time
}

// forward reads ahead, as a modem with a deep buffer does, so that a sender which floods the link holds up all the others.
func (l *Link) forward(from, to net.Conn, limit *rate.Limiter) {
	const bufferedChunks = 32
	chunks := make(chan chunk, bufferedChunks)
	defer close(chunks)
	go l.deliver(chunks, from, to)
	for buffer := make([]byte, chunkBytes); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if !l.cut.Load() {
			now := time.Now()
			chunks <- chunk{slices.Clone(buffer[:n]), now.Add(limit.ReserveN(now, n).DelayFrom(now) + time.Duration(l.DelayNS.Load()))}
		}
	}
}

func (l *Link) deliver(chunks <-chan chunk, from, to net.Conn) {
	defer l.conns.Delete(from)
	defer to.Close()
	defer from.Close()
	for c := range chunks {
		time.Sleep(time.Until(c.dueAt))
		l.Bytes.Add(int64(len(c.data)))
		if l.cut.Load() {
			continue
		}
		if _, err := to.Write(c.data); err != nil {
			_ = from.Close() // which ends the chunks
		}
	}
}
