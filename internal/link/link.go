// Package link is a network link on loopback that tests and benchmarks can cut or slow down.
package link

import (
	"net"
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
	// Bytes counts what has crossed, in both directions.
	Bytes atomic.Int64
	conns sync.Map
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
	l.limits = [2]*rate.Limiter{rate.NewLimiter(limit, 4*chunkBytes), rate.NewLimiter(limit, 4*chunkBytes)}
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

func (l *Link) forward(from, to net.Conn, limit *rate.Limiter) {
	defer l.conns.Delete(from)
	defer from.Close()
	defer to.Close()
	for buffer := make([]byte, chunkBytes); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		} else if l.cut.Load() {
			continue
		}
		time.Sleep(limit.ReserveN(time.Now(), n).Delay())
		l.Bytes.Add(int64(n))
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
