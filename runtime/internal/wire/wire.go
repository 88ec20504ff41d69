// Package wire is what a gateway and its agents agree on: NATS subjects, the rights of
// each node, and the messages. Messages only ever gain fields.
//
// Nothing in NATS is a record. The gateway sends an order until it is answered, an agent
// sends a report until it is acknowledged, and either may come twice.
package wire

import (
	"github.com/nats-io/jwt/v2"
)

// Version is raised by a change that an older gateway or agent could not follow.
const Version = 2

// The stream of orders, and the key-value bucket of presences.
const (
	OrderStream    = "VERGE_ORDERS"
	PresenceBucket = "verge_presence"
)

// These name a node's subjects, by its id. With "*" they cover every node's.

// OrderSubject carries Orders to a node, through OrderStream.
func OrderSubject(id string) string { return "verge.orders." + id }

// ReportSubject carries a node's Reports, as requests.
func ReportSubject(id string) string { return "verge.reports." + id }

// PresenceSubject is the node's key in PresenceBucket.
func PresenceSubject(id string) string { return "$KV." + PresenceBucket + "." + id }

// JoinSubject carries Joins, as requests, by the id of a token.
func JoinSubject(id string) string { return "verge.join." + id }

// Inbox begins the subjects on which a node, or a token's holder, gets answers.
func Inbox(id string) string { return "_VERGE_" + id }

// Bucket names the object store through which a node's files pass.
func Bucket(id string) string { return "verge_" + id }

// NodeRights lets a node reach its own subjects, consumer and bucket, and nothing else.
func NodeRights(id string) jwt.Permissions {
	consumer, objects := OrderStream+"."+id, "OBJ_"+Bucket(id)
	return rights(id, ReportSubject(id), PresenceSubject(id),
		"$JS.API.CONSUMER.CREATE."+consumer+"."+OrderSubject(id), "$JS.API.CONSUMER.MSG.NEXT."+consumer,
		"$JS.ACK."+consumer+".>", "$JS.ACK.*.*."+consumer+".>",
		"$O."+Bucket(id)+".>", "$JS.API.STREAM.INFO."+objects, "$JS.API.STREAM.PURGE."+objects, "$JS.API.DIRECT.GET."+objects+".>",
		"$JS.API.CONSUMER.CREATE."+objects+".>", "$JS.API.CONSUMER.DELETE."+objects+".*", "$JS.FC."+objects+".>", "$JS.FC.*.*."+objects+".>")
}

// JoinRights lets a token's holder ask to join.
func JoinRights(id string) jwt.Permissions { return rights(id, JoinSubject(id)) }

func rights(id string, publish ...string) jwt.Permissions {
	return jwt.Permissions{Pub: jwt.Permission{Allow: publish}, Sub: jwt.Permission{Allow: []string{Inbox(id) + ".>"}}}
}
