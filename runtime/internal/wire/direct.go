package wire

import "github.com/verge-runtime/verge/runtime/internal/tree"

// A file goes straight between two agents in turns. For each the gateway sends the source a Grant, and
// passes its Offer on to the receiver in a Pull.

// PeerKey is the public key by which other agents know one run of an agent.
type PeerKey [32]byte

// Grant has a node serve some content to one other, over one connection. Its id is the request's key.
type Grant struct {
	Ref  tree.Ref `json:"ref"`
	To   PeerKey  `json:"to"`
	ForS float64  `json:"for_s"`
	// Recheck has it read the content first, as that has arrived damaged.
	Recheck bool `json:"recheck,omitzero"`
}

// Offer answers a Grant.
type Offer struct {
	Grant     string   `json:"grant"`
	Key       PeerKey  `json:"key"`
	Addresses []string `json:"at"` // each host:port
}

// Pull has a node fetch what it lacks of some content from another. It asks for no more once ForS have passed.
type Pull struct {
	Content Content `json:"content"`
	Offer   Offer   `json:"offer"`
	ForS    float64 `json:"for_s"`
}

// Pulled is how a Pull went, even one that failed.
type Pulled struct {
	Bytes       int64 `json:"bytes,omitzero"`
	Bps         int64 `json:"bps,omitzero"` // if it filled the link
	Unreachable bool  `json:"unreachable,omitzero"`
	Damaged     bool  `json:"damaged,omitzero"` // a blob did not match its hash
}
