package estimator

import (
	"bytes"
	"fmt"
	"io"

	"github.com/fxamacker/cbor/v2"

	"github.com/verge-runtime/verge/estimator/internal/ensemble"
)

// The first byte of each piece of stored state is its format.
const (
	// firstFormat was all CBOR. It had sizes as float32, other predictors, and no pool for
	// outputs. It is upgraded as it is read.
	firstFormat = 1
	// secondFormat was stateFormat without the use of cores and memory.
	secondFormat = 2
	// stateFormat has the shared state in CBOR. A type is its two packed models; a byte that is 1 if
	// its use follows, as a packed peak and CBOR; and then the LSTM's neighbours in CBOR if it has any.
	stateFormat = 3
)

// sharedState is the part of a checkpoint that belongs to no type.
type sharedState struct {
	*ensemble.Pool
	Outputs, Memory *ensemble.Pool
}

// Names come back as they went in, whatever their bytes.
var decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode() // fails only for a bad option

func (s *sharedState) encode() []byte { return appendCBOR([]byte{stateFormat}, s) }

func (s *sharedState) decode(data []byte) error {
	err := checkFormat(data)
	if err != nil {
		return err
	}
	return decoding.Unmarshal(data[1:], s)
}

// encode works in scratch, so that it allocates only what it returns.
func (t *taskType) encode(scratch *[]byte) []byte {
	data := append((*scratch)[:0], stateFormat)
	data = t.Runtimes.Pack(data)
	data = t.Outputs.Pack(data)
	data = t.Use.encode(data)
	if len(t.Neighbours.Window.Targets) > 0 {
		data = appendCBOR(data, &t.Neighbours)
	}
	*scratch = data
	return bytes.Clone(data)
}

func (t *taskType) decode(data []byte) error {
	err := checkFormat(data)
	if err != nil {
		return err
	}
	if data[0] == firstFormat {
		return decoding.Unmarshal(data[1:], t)
	}
	rest, err := t.Runtimes.Unpack(data[1:])
	if err != nil {
		return err
	}
	rest, err = t.Outputs.Unpack(rest)
	if err == nil && data[0] != secondFormat {
		rest, err = t.Use.decode(rest)
	}
	if err != nil || len(rest) == 0 {
		return err
	}
	return decoding.Unmarshal(rest, &t.Neighbours)
}

func (u *resourceUse) encode(data []byte) []byte {
	if !u.known() {
		return append(data, 0)
	}
	data = u.Memory.Peak.Pack(append(data, 1))
	return appendCBOR(data, u)
}

func (u *resourceUse) decode(data []byte) (rest []byte, err error) {
	if len(data) == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	if data[0] == 0 {
		return data[1:], nil
	}
	rest, err = u.Memory.Peak.Unpack(data[1:])
	if err != nil {
		return nil, err
	}
	return decoding.UnmarshalFirst(rest, u)
}

func checkFormat(data []byte) error {
	if len(data) == 0 || data[0] < firstFormat || data[0] > stateFormat {
		return fmt.Errorf("it is not in a format from %d to %d; a newer Verge may have written it", firstFormat, stateFormat)
	}
	return nil
}

func appendCBOR[T any](data []byte, state *T) []byte {
	encoded, err := cbor.Marshal(state)
	if err != nil {
		panic(err) // only a type that CBOR cannot hold does this
	}
	return append(data, encoded...)
}
