#!/bin/sh
# Stands in for the kernel's suspend, which would stop the gateway in the same guest too. The agent is frozen
# and its card answers no ping, until a magic packet reaches the card while that is set to wake on one.
set -eu
agent=/sys/fs/cgroup/system.slice/verge-agent.service
ethtool eth1 | grep -q '^.Wake-on: .*g' || { echo "eth1 is not set to wake the box" && exit 1; }
echo 1 >$agent/cgroup.freeze
echo 1 >/proc/sys/net/ipv4/icmp_echo_ignore_all
touch /run/suspended
perl -MIO::Socket::INET -e '
	my $card = IO::Socket::INET->new(LocalPort => 9, Proto => "udp") or die $!;
	my ($packet, $magic) = ("", pack("H*", "ff" x 6 . "001122334455" x 16));
	$card->recv($packet, 1500) until $packet eq $magic'
rm /run/suspended
echo 0 >/proc/sys/net/ipv4/icmp_echo_ignore_all
echo 0 >$agent/cgroup.freeze
