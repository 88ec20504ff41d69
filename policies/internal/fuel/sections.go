package fuel

import (
	"errors"
	"fmt"
	"math"
)

// wazero allocates for a vector by the length that it states, so a module of twenty bytes could
// take gigabytes. Each length is first held here against the bytes that are there.

const (
	maxItems        = 200_000 // in a section
	maxTableEntries = 1 << 20
)

// checkSection passes over a section's items. The code's are read as they are metered.
func checkSection(s section) error {
	r, entries := &reader{data: s.body}, uint64(0)
	if s.id == sectionStart || s.id == sectionDataCount {
		return nil
	} else if s.id > sectionDataCount {
		return fmt.Errorf("section %d is not part of WebAssembly 2.0", s.id)
	}
	items := r.count()
	if items > maxItems {
		return fmt.Errorf("section %d has more than %d items", s.id, maxItems)
	}
	for range items {
		switch s.id {
		case sectionType:
			if r.byte() != functionType {
				r.fail(errMalformed)
			}
			r.valueTypes(r.count())
			r.valueTypes(r.count())
		case sectionImport: // only functions, so the module's own globals count from 0
			if module, name := r.sized(), r.sized(); r.byte() != 0 {
				r.fail(fmt.Errorf("it imports %s.%s, which is not a function", module, name))
			}
			r.unsigned()
		case sectionTable:
			r.valueTypes(1)
			hasMax := r.byte() == 1
			entries += min(r.unsigned(), maxTableEntries+1)
			if hasMax {
				r.unsigned()
			}
		case sectionGlobal:
			r.valueTypes(1)
			r.byte()
			r.expression()
		case sectionExport:
			r.sized()
			r.skipNumbers(2)
		case sectionElement:
			entries += r.element()
		case sectionData:
			if mode := r.unsigned(); mode != 1 {
				r.skipNumbers(min(mode/2, 1)) // its memory
				r.expression()
			}
			r.sized()
		default: // its items hold no vectors, or are checked later
			return r.err
		}
	}
	if len(r.data) > 0 { // which would be taken for what metering appends
		r.fail(errMalformed)
	}
	if entries > maxTableEntries {
		r.fail(fmt.Errorf("its tables have more than %d entries", maxTableEntries))
	}
	return r.err
}

func (r *reader) valueTypes(count uint64) []byte {
	const externRef = 0x6f // the lowest of WebAssembly 2.0
	types := r.take(count)
	for _, t := range types {
		if t < externRef {
			r.fail(errors.New("it has a type that is not part of WebAssembly 2.0"))
		}
	}
	return types
}

func (r *reader) expression() {
	for m := (meter{ownGlobals: math.MaxUint64}); len(r.data) > 0 && r.data[0] != opEnd; {
		m.decode(r)
	}
	r.byte()
}

// element passes over a segment, and returns its length.
func (r *reader) element() uint64 {
	const passive, explicit, expressions = 1, 2, 4
	flags := r.unsigned()
	if flags&passive == 0 {
		r.skipNumbers(flags & explicit / explicit) // its table
		r.expression()
	}
	if flags&(passive|explicit) != 0 && flags&expressions != 0 {
		r.valueTypes(1)
	} else if flags&(passive|explicit) != 0 {
		r.byte()
	}
	length := r.count()
	if flags&expressions == 0 {
		r.skipNumbers(length)
		return length
	}
	for range length {
		r.expression()
	}
	return length
}
