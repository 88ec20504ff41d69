package fuel

import (
	"encoding/binary"
	"errors"
)

var errMalformed = errors.New("the module is truncated or malformed")

// reader consumes bytes. After its first error it is empty and returns zeros.
type reader struct {
	data []byte
	err  error
}

func (r *reader) fail(err error) {
	r.data = nil
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.fail(errMalformed)
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) unsigned() uint64 {
	v, n := binary.Uvarint(r.data)
	if n <= 0 {
		r.fail(errMalformed)
		return 0
	}
	r.data = r.data[n:]
	return v
}

// count reads the length of a vector, whose items take at least a byte each.
func (r *reader) count() uint64 {
	n := r.unsigned()
	if n > uint64(len(r.data)) {
		r.fail(errMalformed)
		return 0
	}
	return n
}

func (r *reader) sized() []byte { return r.take(r.unsigned()) }

// skipNumbers passes over LEB128 numbers, signed or not.
func (r *reader) skipNumbers(n uint64) {
	for n > 0 {
		if r.byte() < 0x80 {
			n--
		}
	}
}

func appendSized(out, data []byte) []byte {
	return append(binary.AppendUvarint(out, uint64(len(data))), data...)
}

// appendSigned writes a number that is not negative as signed LEB128.
func appendSigned(out []byte, v int64) []byte {
	for ; v >= 0x40; v >>= 7 {
		out = append(out, byte(v)|0x80)
	}
	return append(out, byte(v))
}
