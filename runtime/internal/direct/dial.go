package direct

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/verge-runtime/verge/runtime/internal/wire"
)

const (
	// connectTimeout is what a firewall that answers nothing costs. It allows for one lost packet.
	connectTimeout = 2500 * time.Millisecond
	// stallTimeout is how long a source may send nothing.
	stallTimeout = 10 * time.Second
)

// connection is one to a source that has shown the right key.
type connection struct {
	*tls.Conn
	raw *patientConn
}

// patientConn reads in batches, and fails only when nothing at all comes.
type patientConn struct {
	net.Conn
	batch *bufio.Reader
}

type stallReader struct{ net.Conn }

func (r stallReader) Read(data []byte) (int, error) {
	_ = r.SetReadDeadline(time.Now().Add(stallTimeout)) // it fails only once closed
	return r.Conn.Read(data)
}

func (c *patientConn) Read(data []byte) (int, error) { return c.batch.Read(data) }

// dial tries all of an offer's addresses at once, and keeps the first to answer.
func (id *Identity) dial(ctx context.Context, offer *wire.Offer) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout+stallTimeout/2)
	defer cancel()
	addresses := offer.Addresses[:min(len(offer.Addresses), mostAddresses)]
	won, failed := make(chan *connection), make(chan error, len(addresses))
	for _, address := range addresses {
		go func() {
			conn, err := id.dialOne(ctx, address, offer.Key)
			if err != nil {
				failed <- fmt.Errorf("%s: %w", address, err)
				return
			}
			select {
			case won <- conn:
			case <-ctx.Done():
				_ = conn.raw.Close()
				failed <- ctx.Err()
			}
		}()
	}
	var causes []string
	for range addresses {
		select {
		case conn := <-won:
			return conn, nil
		case err := <-failed:
			causes = append(causes, err.Error())
		}
	}
	return nil, errors.New(cmp.Or(strings.Join(causes, "; "), "no address was offered"))
}

func (id *Identity) dialOne(ctx context.Context, address string, key wire.PeerKey) (*connection, error) {
	tcp, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	raw := &patientConn{tcp, bufio.NewReaderSize(stallReader{tcp}, batchBytes/4)}
	conn := tls.Client(raw, id.config(func(shown wire.PeerKey) bool { return shown == key }))
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = tcp.Close()
		return nil, err
	}
	return &connection{conn, raw}, nil
}
