package link

import (
	"io"
	"net"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestALinkForwardsAndItsConnectionsDoNotSurviveACut(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer server.Close()
	l, err := To(server.Addr().String(), 0)
	check(t, err)
	defer l.Close()
	for round := range int64(2) {
		near, err := net.Dial("tcp", l.Addr().String())
		check(t, err)
		defer near.Close()
		far, err := server.Accept()
		check(t, err)
		defer far.Close()

		_, err = io.WriteString(near, "hello")
		check(t, err)
		got := make([]byte, 5)
		_, err = io.ReadFull(far, got)
		check(t, err)
		l.Cut(true)
		l.Cut(false)
		more, err := io.ReadAll(far) // which ends only if the connection has been closed
		check(t, err)
		if string(got)+string(more) != "hello" || l.Bytes.Load() != 5*(round+1) {
			t.Errorf("%q and %q have crossed, counted as %d bytes", got, more, l.Bytes.Load())
		}
	}
}
