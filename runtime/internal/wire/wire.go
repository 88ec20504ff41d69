// Package wire is what a gateway and its agents agree on: NATS subjects, the rights of
// each node, and the messages. The subjects, and the version in a heartbeat and
// an ack, never change, so that either side can tell when the other is too old.
//
// Nothing in NATS is a record. The gateway sends a request until it is answered, an agent
// sends a report until it is acknowledged, and either may come twice.
package wire

import (
	"fmt"

	"github.com/nats-io/jwt/v2"
)

// Version is raised by a change that an older gateway or agent could not follow.
const Version = 2

// CheckVersions says which side is too old to talk to the other, if either is.
func CheckVersions(agent, gateway int) error {
	switch {
	case agent < gateway:
		return fmt.Errorf("the agent is too old for this gateway (protocol %d, not %d); upgrade Verge on that node, which needs no new token", agent, gateway)
	case agent > gateway:
		return fmt.Errorf("the gateway is too old for this agent (protocol %d, not %d); upgrade Verge on the gateway", gateway, agent)
	}
	return nil
}

// The stream of requests, and the key-value bucket of heartbeats.
const (
	RequestStream   = "VERGE_ORDERS"
	HeartbeatBucket = "verge_presence"
)

// These name a node's subjects, by its id. With "*" they cover every node's.

// RequestSubject carries Requests to a node, through RequestStream.
func RequestSubject(id string) string { return "verge.orders." + id }

// ReportSubject carries a node's Reports, as requests.
func ReportSubject(id string) string { return "verge.reports." + id }

// FragmentSubject carries a node's Fragments, as requests.
func FragmentSubject(id string) string { return "verge.fragments." + id }

// HeartbeatSubject is the node's key in HeartbeatBucket.
func HeartbeatSubject(id string) string { return "$KV." + HeartbeatBucket + "." + id }

// JoinSubject carries Joins, as requests, by the id of a token.
func JoinSubject(id string) string { return "verge.join." + id }

// Inbox begins the subjects on which a node, or a token's holder, gets answers.
func Inbox(id string) string { return "_VERGE_" + id }

// NodeRights lets a node reach its own subjects and consumer, and nothing else.
func NodeRights(id string) jwt.Permissions {
	consumer := RequestStream + "." + id
	return rights(id, ReportSubject(id), FragmentSubject(id), HeartbeatSubject(id),
		"$JS.API.CONSUMER.CREATE."+consumer+"."+RequestSubject(id), "$JS.API.CONSUMER.MSG.NEXT."+consumer,
		"$JS.ACK."+consumer+".>", "$JS.ACK.*.*."+consumer+".>")
}

// JoinRights lets a token's holder ask to join.
func JoinRights(id string) jwt.Permissions { return rights(id, JoinSubject(id)) }

func rights(id string, publish ...string) jwt.Permissions {
	return jwt.Permissions{Pub: jwt.Permission{Allow: publish}, Sub: jwt.Permission{Allow: []string{Inbox(id) + ".>"}}}
}
