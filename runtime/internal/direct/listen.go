package direct

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

// DefaultPort is where an agent listens for others, if that is free.
const DefaultPort = "7413"

// mostAddresses bounds those that a source offers, and that a receiver tries.
const mostAddresses = 16

// Listen takes a host, a port after a colon, both or neither. With no port it takes DefaultPort, or else any.
func Listen(address string) (net.Listener, error) {
	host, port := split(address)
	if port != "" {
		return net.Listen("tcp", net.JoinHostPort(host, port))
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, DefaultPort))
	if err != nil { // another agent of this box has it
		return net.Listen("tcp", net.JoinHostPort(host, "0"))
	}
	return listener, nil
}

func split(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return strings.Trim(address, "[]"), ""
	}
	return host, port
}

// CheckAdvertised returns an error for an address that is neither a host nor host:port.
func CheckAdvertised(address string) error {
	host, port := split(address)
	_, err := strconv.ParseUint(port, 10, 16)
	if host == "" || strings.ContainsAny(host, "/ ") || port != "" && err != nil {
		return fmt.Errorf("%q is neither a host nor host:port", address)
	}
	return nil
}

// offered lists the advertised addresses or, with none, those of the machine's own at which it listens.
func offered(listening *net.TCPAddr, advertised []string, own []net.IP) (addresses []string) {
	ownPort := strconv.Itoa(listening.Port)
	for _, address := range advertised {
		host, port := split(address)
		if port == "" {
			port = ownPort
		}
		addresses = append(addresses, net.JoinHostPort(host, port))
	}
	// On another box, a loopback or link-local address would mean some other machine.
	own = slices.DeleteFunc(slices.Clone(own), func(ip net.IP) bool { return !ip.IsGlobalUnicast() })
	switch {
	case len(advertised) > 0:
		own = nil
	case !listening.IP.IsUnspecified():
		own = []net.IP{listening.IP}
	case len(own) == 0:
		own = []net.IP{net.IPv4(127, 0, 0, 1)}
	}
	for _, ip := range own {
		addresses = append(addresses, net.JoinHostPort(ip.String(), ownPort))
	}
	return addresses[:min(len(addresses), mostAddresses)]
}

// ownAddresses are those of the moment, as DHCP or a VPN may change them.
func ownAddresses() (own []net.IP) {
	all, _ := net.InterfaceAddrs() // loopback is left, at least
	for _, address := range all {
		if network, ok := address.(*net.IPNet); ok {
			own = append(own, network.IP)
		}
	}
	return own
}
