package hub

import (
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// hubOn returns a hub that is connected to so many servers, which are a cluster if there are several.
func hubOn(t *testing.T, count int, memoryBytes int64) *Hub {
	var s *server.Server
	var all []*server.Server
	routes := []*url.URL{{Scheme: "nats", Host: "127.0.0.1:0"}} // the first must name one, though it is the others that dial
	for i := range count {
		options := &server.Options{
			ServerName: fmt.Sprint("n", i), Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
			JetStream: true, StoreDir: t.TempDir(), JetStreamMaxMemory: memoryBytes, JetStreamMaxStore: 1 << 20,
		}
		if count > 1 {
			options.Cluster, options.Routes = server.ClusterOpts{Name: "site", Host: "127.0.0.1", Port: server.RANDOM_PORT}, routes
		}
		var err error
		if s, err = server.NewServer(options); err != nil {
			t.Fatal(err)
		}
		s.Start()
		t.Cleanup(s.WaitForShutdown)
		t.Cleanup(s.Shutdown)
		if !s.ReadyForConnections(time.Minute) {
			t.Fatal("the server did not start")
		}
		all = append(all, s)
		if count > 1 {
			routes = []*url.URL{{Scheme: "nats", Host: s.ClusterAddr().String()}}
		}
	}
	for !slices.ContainsFunc(all, func(s *server.Server) bool { return count == 1 || len(s.JetStreamClusterPeers()) == count }) {
		time.Sleep(10 * time.Millisecond) // until they have a leader
	}
	h := New(Config{Log: slog.New(slog.DiscardHandler)}, Site{})
	conn, err := nats.Connect(s.ClientURL())
	if err == nil {
		err = h.subscribe(conn)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	return h
}

func TestStreamsAreMadeOnOneServerOrTwoUnlessMemoryIsShort(t *testing.T) {
	for _, c := range []struct {
		servers     int
		memoryBytes int64
		isShort     bool
	}{{1, 48 << 20, false}, {2, 48 << 20, false}, {1, 40 << 20, true}, {2, 8 << 20, true}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			h := hubOn(t, c.servers, c.memoryBytes)
			err := h.setUp(h.link.Load())
			for tries := 0; tries < 100 && err != nil && (!c.isShort || !lacksMemory(err)); tries++ { // until the leader knows their memory
				time.Sleep(50 * time.Millisecond)
				err = h.setUp(h.link.Load())
			}
			h.reportSetUp(err)
			if said := fmt.Sprint(h.Shortage()); (err != nil) != c.isShort || strings.Contains(said, "max_memory_store") != c.isShort {
				t.Errorf("it says %q, after: %v", said, err)
			}
			h.reportSetUp(nil)
			if h.Shortage() != nil {
				t.Error("a shortage outlasts its end")
			}
		})
	}
}
