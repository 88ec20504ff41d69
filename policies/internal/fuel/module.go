// Package fuel rewrites a WebAssembly module so that it counts its own work and
// its own stack, and traps when either runs out.
//
// wazero's guard checks only loops, so recursion escapes it, and a guest that does
// not return stalls Go's garbage collector and with it the whole process. A counter
// bounds calls too, costs less, and cuts off at the same place on every machine.
package fuel

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// Export names the counter: a mutable i64 global that the host sets before a call.
// It is negative after a trap for lack of fuel.
const Export = "verge_fuel"

// StackExport names a mutable i32 global that the host sets to StackBytes before each call.
// It is negative after a trap for lack of stack.
const StackExport = "verge_stack"

const (
	sectionCustom, sectionType, sectionImport, sectionTable    = 0, 1, 2, 4
	sectionGlobal, sectionExport, sectionStart, sectionElement = 6, 7, 8, 9
	sectionCode, sectionData, sectionDataCount                 = 10, 11, 12

	sectionFunction = 3

	typeVector       = 0x7b
	functionType     = 0x60
	typeI32, typeI64 = 0x7f, 0x7e
	externGlobal     = 3
)

var magic = []byte("\x00asm\x01\x00\x00\x00")

type section struct {
	id   byte
	body []byte
}

// Meter returns the module with a counter that starts at initial, which pays for
// its start function. Custom sections are dropped, as their offsets no longer hold.
func Meter(module []byte, initial int64) ([]byte, error) {
	sections, err := split(module)
	if err != nil {
		return nil, err
	}
	out := append(make([]byte, 0, 2*len(module)), magic...)
	var m meter
	for _, s := range withSection(withSection(sections, sectionGlobal), sectionExport) {
		if err := checkSection(s); err != nil {
			return nil, err
		}
		m.read(s)
		r := &reader{data: s.body}
		body := s.body
		switch s.id {
		case sectionGlobal:
			m.ownGlobals = r.count()
			body = append(binary.AppendUvarint(nil, m.ownGlobals+addedGlobals), r.data...)
			body = append(appendSigned(append(body, typeI64, 1, opI64Const), initial), opEnd)
			body = append(body, typeI32, 1, opI32Const, 0, opEnd) // scratch, for lengths
			body = append(appendSigned(append(body, typeI32, 1, opI32Const), StackBytes), opEnd)
		case sectionExport:
			body = append(binary.AppendUvarint(nil, r.count()+2), r.data...)
			body = binary.AppendUvarint(append(appendSized(body, []byte(Export)), externGlobal), m.ownGlobals+fuelGlobal)
			body = binary.AppendUvarint(append(appendSized(body, []byte(StackExport)), externGlobal), m.ownGlobals+stackGlobal)
		case sectionCode:
			body = m.code(r)
		}
		if r.err != nil {
			return nil, r.err
		}
		out = appendSized(append(out, s.id), body)
	}
	return out, nil
}

func split(module []byte) (sections []section, err error) {
	rest, ok := bytes.CutPrefix(module, magic)
	if !ok {
		return nil, errors.New("it is not a WebAssembly module")
	}
	r := &reader{data: rest}
	for len(r.data) > 0 {
		if s := (section{r.byte(), r.sized()}); s.id != sectionCustom {
			sections = append(sections, s)
		}
	}
	return sections, r.err
}

// withSection adds an empty section, in its place, if the module has none.
func withSection(sections []section, id byte) []section {
	at := 0
	for at < len(sections) && sections[at].id < id {
		at++
	}
	if at < len(sections) && sections[at].id == id {
		return sections
	}
	return append(sections[:at:at], append([]section{{id, []byte{0}}}, sections[at:]...)...)
}
