// Package wol is wake-on-LAN: which network card a magic packet could reach, and the sending of one.
package wol

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"unicode"
)

// Card is the network card by which a box reaches its gateway, as the box's agent reports it.
type Card struct {
	MAC     string     `json:"mac,omitempty"`
	Address netip.Addr `json:"address,omitzero"` // IPv4; it tells on which network to broadcast
	// Obstacle says why the box cannot be suspended and woken again, if it cannot.
	Obstacle string `json:"obstacle,omitempty"`
}

// Check returns an error unless the box can be suspended, and woken by this card.
func (c Card) Check() error {
	if c.Obstacle != "" {
		return fmt.Errorf("%.300s", strings.Map(printable, c.Obstacle))
	}
	mac, err := net.ParseMAC(c.MAC)
	if err != nil || len(mac) != macBytes || !c.Address.Is4() {
		return errors.New("its agent has not said that it can be woken")
	}
	return nil
}

// printable keeps what an agent says from steering the operator's terminal.
func printable(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

const (
	macBytes = 6
	port     = 9 // discard, by custom; a card looks only at the payload
)

// Wake broadcasts a magic packet on the card's network.
func Wake(c Card) error {
	broadcast, err := broadcastFor(c)
	if err != nil {
		return err
	}
	return send(c.MAC, netip.AddrPortFrom(broadcast, port))
}

// CanWake returns the error that would keep Wake from sending.
func CanWake(c Card) error {
	_, err := broadcastFor(c)
	return err
}

func broadcastFor(c Card) (netip.Addr, error) {
	own, err := LocalInterfaces()
	if err != nil {
		return netip.Addr{}, err
	}
	return own.broadcastTo(c.Address)
}

func send(macText string, to netip.AddrPort) error {
	mac, err := net.ParseMAC(macText)
	if err != nil {
		return err
	}
	conn, err := net.DialUDP("udp4", nil, net.UDPAddrFromAddrPort(to))
	if err != nil {
		return fmt.Errorf("sending a magic packet: %w", err)
	}
	defer conn.Close()
	if _, err := conn.Write(slices.Concat(bytes.Repeat([]byte{0xff}, macBytes), bytes.Repeat(mac, 16))); err != nil {
		return fmt.Errorf("sending a magic packet: %w", err)
	}
	return nil
}
