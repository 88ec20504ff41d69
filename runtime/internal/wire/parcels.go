package wire

import (
	"encoding/binary"

	"github.com/verge-runtime/verge/runtime/internal/blob"
)

// All that is large crosses as a parcel: the agent sends or fetches it in fragments, on a connection of
// its own, and the gateway holds it in memory meanwhile. So a heartbeat never waits behind much.
const (
	// InlineBytes is the most of a file that travels within a message.
	InlineBytes = 1 << 10
	// MessageBytes is the size of the largest sealed request or report that is no parcel.
	MessageBytes = 4 << 10
	// MaxFragmentBytes is well within NATS's default max_payload.
	MaxFragmentBytes = 128 << 10
)

// Parcel stands for a sealed message that is too large to be sent as one.
type Parcel struct {
	ID    string `json:"id"`
	Bytes int64  `json:"bytes"`
}

// Fragment brings some bytes of a parcel, which then follow it, or asks for some. The parcel of a part
// has the key of its request for an id.
type Fragment struct {
	Parcel string `json:"of"`
	Offset int64  `json:"at,omitzero"`
	Wanted int64  `json:"get,omitzero"`
	// ReportBytes is the size of the parcel if that is a report, which the gateway does not expect.
	ReportBytes int64 `json:"new,omitzero"`
}

// FragmentAck answers a Fragment, and is followed by the bytes that were wanted.
type FragmentAck struct {
	ClockMS int64 `json:"ms"` // from any start
	Refused bool  `json:"refused,omitzero"`
}

// ErrNoParcel is what Refused means.
const ErrNoParcel Refusal = "the gateway no longer has a place for it"

// SealWith is Seal for a small message that some bytes follow. Those need no signature: they are of a
// sealed message, or of blobs whose hashes came in one.
func SealWith[T any](s Secret, subject string, message *T, data []byte) []byte {
	sealed := Seal(s, subject, message)
	all := binary.BigEndian.AppendUint16(make([]byte, 0, 2+len(sealed)+len(data)), uint16(len(sealed)))
	return append(append(all, sealed...), data...)
}

// OpenWith undoes SealWith.
func OpenWith[T any](s Secret, subject string, all []byte) (message *T, data []byte, err error) {
	if len(all) < 2 {
		return nil, nil, ErrForged
	}
	end := min(2+int(binary.BigEndian.Uint16(all)), len(all))
	message, err = Open[T](s, subject, all[2:end])
	return message, all[end:], err
}

// IsInline reports whether a part travels within a message.
func IsInline(pieces []blob.Piece) bool {
	size, _ := blob.PartBytes(pieces) // whoever reads or writes it reports a bad one
	return size <= InlineBytes
}
