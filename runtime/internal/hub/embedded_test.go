package hub

import (
	"log/slog"
	"net"
	"slices"
	"testing"
)

func TestTheWayInHasTheAddressesOfTheMoment(t *testing.T) {
	h := New(Config{Listen: "0.0.0.0:0", StateDir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, Site{})
	defer h.Close()
	for _, host := range []string{"127.0.0.1", "192.0.2.1", "192.0.2.2"} {
		h.ownAddresses = func() ([]net.Addr, error) { return []net.Addr{&net.IPNet{IP: net.ParseIP(host)}}, nil }
		route, err := h.Start()
		if err != nil || !slices.Equal(Hosts(route.Addresses), []string{host}) {
			t.Errorf("at %s, it gives %v: %v", host, route.Addresses, err)
		}
	}
}
