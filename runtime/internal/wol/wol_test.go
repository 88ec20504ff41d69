package wol

import (
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
)

const mac = "02:11:22:33:44:55"

var address = netip.MustParseAddr

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

var madeUp = Interfaces{
	{Name: "lo", Addresses: prefixes("127.0.0.1/8")},
	{Name: "eth0", MAC: mac, Broadcasts: true, Addresses: prefixes("2001:db8::5/64", "10.1.4.5/22")},
	{Name: "eth1", MAC: mac, Broadcasts: true, Addresses: prefixes("2001:db8:1::5/64")},
	{Name: "wg0", Addresses: prefixes("10.8.0.5/24")},
}

func TestAMagicPacketIsSixOnesAndSixteenAddresses(t *testing.T) {
	card, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer card.Close()
	if err := send(mac, card.LocalAddr().(*net.UDPAddr).AddrPort()); err != nil {
		t.Fatal(err)
	}
	packet := make([]byte, 200)
	size, err := card.Read(packet)
	if got := hex.EncodeToString(packet[:size]); got != "ffffffffffff"+strings.Repeat("021122334455", 16) {
		t.Errorf("it sent %s (%v)", got, err)
	}
}

func TestOnlyACardOnTheGatewaysOwnNetworkCounts(t *testing.T) {
	for _, c := range []struct{ local, gateway, want string }{
		{"10.1.4.5", "10.1.7.1", "eth0 " + mac + " 10.1.4.5"},
		{"2001:db8::5", "2001:db8::1", "eth0 " + mac + " 10.1.4.5"},
		{"2001:db8:1::5", "2001:db8:1::1", "no IPv4 address"},
		{"10.1.4.5", "10.1.8.1", "a router or a tunnel"},
		{"10.8.0.5", "10.8.0.1", "a router or a tunnel"},
		{"10.1.4.5", "10.1.4.5", "gateway's own machine"},
		{"127.0.0.1", "127.0.1.1", "gateway's own machine"},
	} {
		name, card, err := madeUp.CardFor(address(c.local), address(c.gateway))
		if got := fmt.Sprintln(name, card.MAC, card.Address, err); !strings.Contains(got, c.want) {
			t.Errorf("from %s to %s: %s", c.local, c.gateway, got)
		}
	}
}

func TestAGatewayBroadcastsOnlyWhereTheBoxIs(t *testing.T) {
	for box, want := range map[string]string{
		"10.1.5.9":    "10.1.7.255",
		"10.1.4.5":    "gateway's own machine",
		"10.8.0.9":    "not on the network",
		"192.0.2.1":   "not on the network",
		"2001:db8::9": "not on the network",
	} {
		if got := fmt.Sprintln(madeUp.broadcastTo(address(box))); !strings.Contains(got, want) {
			t.Errorf("for %s: %s", box, got)
		}
	}
}

func TestACardMustBeWholeAndUnhindered(t *testing.T) {
	box := address("10.1.4.5")
	for card, usable := range map[Card]bool{
		{MAC: mac, Address: box}:                 true,
		{MAC: mac, Address: box, Obstacle: "no"}: false,
		{MAC: mac + ":66:77", Address: box}:      false,
		{MAC: mac}:                               false,
		{}:                                       false,
	} {
		if err := card.Check(); (err == nil) != usable {
			t.Errorf("%+v: %v", card, err)
		}
	}
}
