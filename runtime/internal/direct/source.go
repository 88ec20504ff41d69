package direct

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/tree"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// Source serves what has been granted, and nothing else. It is safe for concurrent use.
type Source struct {
	identity   *Identity
	blobs      blob.Outlet
	listener   net.Listener
	advertised []string
	began      time.Time
	handshakes chan struct{} // bounds the connections that have yet to name a grant

	mu     sync.Mutex
	grants map[string]*grant // by id
}

// grant lets one agent read some blobs, over one connection, until its context ends.
type grant struct {
	to      wire.PeerKey
	blobs   map[tree.Blob]bool
	ctx     context.Context
	end     context.CancelFunc
	claimed bool
}

const (
	mostHandshakes   = 64
	handshakeTimeout = 10 * time.Second
)

// NewSource returns one that has granted nothing.
func NewSource(identity *Identity, blobs *blob.Store, listener net.Listener, advertised []string) *Source {
	return &Source{
		identity: identity, blobs: blob.Outlet{Store: blobs}, listener: listener, advertised: advertised, began: time.Now(),
		handshakes: make(chan struct{}, mostHandshakes), grants: map[string]*grant{},
	}
}

// Grant says where the content can be fetched, until its time is up or ctx ends. It fails
// with blob.ErrMissing if some of that is not here.
func (s *Source) Grant(ctx context.Context, id string, g *wire.Grant) (*wire.Offer, error) {
	if g.Recheck {
		if err := s.blobs.Recheck(g.Ref); err != nil {
			return nil, err
		}
	}
	blobs, err := s.blobs.Within(g.Ref)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.grants[id] == nil { // a request may come twice
		added := &grant{to: g.To, blobs: blobs}
		added.ctx, added.end = context.WithTimeout(ctx, wire.Duration(g.ForS))
		s.grants[id] = added
		context.AfterFunc(added.ctx, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.grants, id)
		})
	}
	return &wire.Offer{Grant: id, Key: s.identity.Key, Addresses: offered(s.listener.Addr().(*net.TCPAddr), s.advertised, ownAddresses())}, nil
}

// Revoke ends a grant, and its connection.
func (s *Source) Revoke(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.grants[id]; g != nil {
		g.end()
	}
}

func (s *Source) hasGranted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.grants) > 0
}

func (s *Source) expects(key wire.PeerKey) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.grants {
		if g.to == key {
			return true
		}
	}
	return false
}

func (s *Source) claim(id string, by wire.PeerKey) *grant {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.grants[id]
	if g == nil || g.to != by || g.claimed || g.ctx.Err() != nil {
		return nil
	}
	g.claimed = true
	return g
}

// Serve takes connections until the listener is closed. While nothing is granted, it reads nothing from them.
func (s *Source) Serve() {
	for {
		conn, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // it may be out of descriptors for now
			time.Sleep(100 * time.Millisecond)
		case s.hasGranted() && len(s.handshakes) < mostHandshakes:
			s.handshakes <- struct{}{}
			go s.serve(conn)
		default:
			_ = conn.Close()
		}
	}
}

// batchedConn gathers writes, once it has a batch.
type batchedConn struct {
	net.Conn
	batch *bufio.Writer
}

func (c *batchedConn) Write(data []byte) (int, error) {
	if c.batch == nil {
		return c.Conn.Write(data)
	}
	return c.batch.Write(data)
}

// serve ends the connection at any fault. The receiver reports that, and the next grant finds out whether content is missing.
func (s *Source) serve(raw net.Conn) {
	defer raw.Close()
	batched := &batchedConn{Conn: raw}
	conn := tls.Server(batched, s.identity.config(s.expects))
	g := s.admit(conn)
	<-s.handshakes
	if g == nil {
		return
	}
	defer g.end()
	context.AfterFunc(g.ctx, func() { _ = raw.Close() })
	batched.batch = bufio.NewWriterSize(raw, batchBytes)
	for buffer := make([]byte, batchBytes/2); ; {
		pieces, err := readPieces(conn)
		if err != nil || s.answer(conn, g, pieces, buffer) != nil || batched.batch.Flush() != nil {
			return
		}
	}
}

func (s *Source) admit(conn *tls.Conn) *grant {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout)) // it fails only once closed
	id, err := readGrant(conn)
	if err != nil {
		return nil
	}
	_ = conn.SetDeadline(time.Time{})
	key, _ := keyOf(new(conn.ConnectionState()))
	return s.claim(id, key)
}

var errNotGranted = errors.New("the blob has not been granted")

func (s *Source) answer(conn io.Writer, g *grant, pieces []blob.Piece, buffer []byte) error {
	if err := binary.Write(conn, binary.BigEndian, time.Since(s.began)); err != nil {
		return err
	}
	for _, p := range pieces {
		if !g.blobs[p.Blob] {
			return errNotGranted
		}
		if err := s.blobs.Copy(conn, p, buffer); err != nil {
			return err
		}
	}
	return nil
}
