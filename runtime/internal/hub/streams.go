package hub

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// What the stream of requests and the bucket of heartbeats each reserve.
const (
	requestStreamBytes   = 32 << 20
	heartbeatBucketBytes = 16 << 20
)

// replicate makes a stream with three replicas or, where the servers cannot hold those, with one.
// Two would be no safer than one, since both must be up.
func (l *link) replicate(create func(replicas int) error) error {
	if l.ConnectedClusterName() == "" {
		return create(1)
	}
	err := create(3)
	if lacksMemory(err) || hasCode(err, server.JSClusterNoPeersErrF, server.JSStreamReplicasNotSupportedErr) {
		return create(1)
	}
	return err
}

func hasCode(err error, codes ...server.ErrorIdentifier) bool {
	refusal, isRefusal := errors.AsType[*jetstream.APIError](err)
	return isRefusal && slices.Contains(codes, server.ErrorIdentifier(refusal.ErrorCode))
}

// lacksMemory knows a lone server's refusal by its code. A cluster has one code for every reason that a stream finds no place.
func lacksMemory(err error) bool {
	return hasCode(err, server.JSMemoryResourcesExceededErr, server.JSInsufficientResourcesErr) ||
		hasCode(err, server.JSClusterNoPeersErrF) && strings.Contains(err.Error(), "insufficient storage")
}

// reportSetUp tells of a lack of memory once, as it lasts until the servers are set up otherwise.
func (h *Hub) reportSetUp(err error) {
	switch {
	case err == nil:
		h.shortage.Store(nil)
	case !lacksMemory(err):
		h.Log.Warn("setting up JetStream", "error", err)
	default:
		err = fmt.Errorf("the NATS servers have too little JetStream memory; raise their max_memory_store to leave %d MiB free (%w)",
			(requestStreamBytes+heartbeatBucketBytes)>>20, err)
		if h.shortage.Swap(&err) == nil {
			h.Log.Error("setting up JetStream", "error", err)
		}
	}
}

// Shortage returns an error for as long as the servers lack the memory for the hub's streams.
func (h *Hub) Shortage() error {
	if err := h.shortage.Load(); err != nil {
		return *err
	}
	return nil
}
