package fuel

import (
	"encoding/binary"
	"fmt"
)

const (
	opUnreachable, opBlock, opLoop, opIf, opElse, opEnd = 0x00, 0x02, 0x03, 0x04, 0x05, 0x0b
	opBr, opBrIf, opBrTable, opReturn                   = 0x0c, 0x0d, 0x0e, 0x0f
	opCall, opCallIndirect                              = 0x10, 0x11
	opGlobalGet, opGlobalSet                            = 0x23, 0x24
	opMemoryGrow, opI32Const, opI64Const                = 0x40, 0x41, 0x42
	opI64LtS, opI64Sub, opI64Shl, opI64ShrU             = 0x53, 0x7d, 0x86, 0x88
	opI64ExtendU, opMisc, opVector                      = 0xad, 0xfc, 0xfd
	emptyBlock                                          = 0x40
)

// Costs, in units of one simple instruction.
const (
	callCost                = 100 // also holds the stack of a runaway recursion to a few megabytes
	helpCost                = 50  // of an instruction that leaves compiled code
	maxLocals, maxAllLocals = 50_000, 2_000_000

	// Per unit of length, as powers of two. A new page pays for faulting it in.
	byteShift, entryShift, pageShift = -3, 2, 17
)

// instruction is what metering needs to know of one.
type instruction struct {
	cost        int64
	endsRun     bool // control may arrive after it from elsewhere, or not at all
	checkAfter  bool // a loop's head, or the return from a call
	lengthShift int  // if not 0, it also costs its last operand times this power of two
}

type meter struct {
	counter uint64 // the global's index; scratch is the next
	locals  uint64 // of all functions so far
}

func (m *meter) code(r *reader) []byte {
	functions := r.count()
	out := binary.AppendUvarint(make([]byte, 0, 2*len(r.data)), functions)
	var body []byte
	for i := range functions {
		f := &reader{data: r.sized()}
		if body = m.function(body[:0], f); f.err != nil {
			r.fail(fmt.Errorf("function %d: %w", i, f.err))
			return nil
		}
		out = appendSized(out, body)
	}
	return out
}

// function charges each straight run of instructions at its start. It tests the
// counter only on entry, at loops and after calls: between those, code can only
// move forward through one function.
func (m *meter) function(out []byte, r *reader) []byte {
	whole, locals := r.data, uint64(0)
	for range r.count() {
		if locals += min(r.unsigned(), maxLocals+1); locals > maxLocals {
			r.fail(fmt.Errorf("it has more than %d locals", maxLocals))
		}
		r.valueTypes(1)
	}
	if m.locals += locals; m.locals > maxAllLocals {
		r.fail(fmt.Errorf("the module has more than %d locals", maxAllLocals))
	}
	out = append(out, whole[:len(whole)-len(r.data)]...)

	var run []byte
	cost, check := callCost+int64(locals), true
	for len(r.data) > 0 {
		before := r.data
		in := m.decode(r)
		if in.lengthShift != 0 {
			run = m.chargeLength(run, in.lengthShift)
		}
		run = append(run, before[:len(before)-len(r.data)]...)
		if cost += in.cost; !in.endsRun {
			continue
		}
		if cost > 0 {
			out = appendSigned(append(m.global(out, opGlobalGet, 0), opI64Const), cost)
			out = m.global(append(out, opI64Sub), opGlobalSet, 0)
		}
		if check {
			out = m.check(out)
		}
		out = append(out, run...)
		run, cost, check = run[:0], 0, in.checkAfter
	}
	if len(run) > 0 {
		r.fail(errMalformed)
	}
	return out
}

func (m *meter) global(out []byte, op byte, offset uint64) []byte {
	return binary.AppendUvarint(append(out, op), m.counter+offset)
}

func (m *meter) check(out []byte) []byte {
	return append(m.global(out, opGlobalGet, 0), opI64Const, 0, opI64LtS, opIf, emptyBlock, opUnreachable, opEnd)
}

// chargeLength pays for the length on top of the stack, and leaves it there.
func (m *meter) chargeLength(out []byte, shift int) []byte {
	op := byte(opI64Shl)
	if shift < 0 {
		op, shift = opI64ShrU, -shift
	}
	out = m.global(m.global(m.global(out, opGlobalSet, 1), opGlobalGet, 0), opGlobalGet, 1)
	out = m.global(append(out, opI64ExtendU, opI64Const, byte(shift), op, opI64Sub), opGlobalSet, 0)
	return m.global(m.check(out), opGlobalGet, 1)
}

// decode passes over one instruction of WebAssembly 2.0, and refuses any other.
func (m *meter) decode(r *reader) instruction {
	switch op := r.byte(); {
	case op == opBlock:
		r.skipNumbers(1)
		return instruction{}
	case op == opEnd, op == opElse, op == opUnreachable:
		return instruction{endsRun: true}
	case op == opLoop:
		r.skipNumbers(1)
		return instruction{endsRun: true, checkAfter: true}
	case op == opIf, op == opBr, op == opBrIf:
		r.skipNumbers(1)
		return instruction{cost: 2, endsRun: true}
	case op == opBrTable:
		r.skipNumbers(r.count() + 1)
		return instruction{cost: 4, endsRun: true}
	case op == opReturn:
		return instruction{cost: 1, endsRun: true}
	case op == opCall, op == opCallIndirect:
		r.skipNumbers(uint64(op - opCall + 1))
		return instruction{cost: 1, endsRun: true, checkAfter: true}
	case op == opGlobalGet, op == opGlobalSet:
		if index := r.unsigned(); index >= m.counter {
			r.fail(fmt.Errorf("it uses global %d, which it does not define", index))
		}
	case op == opMemoryGrow:
		r.skipNumbers(1)
		return instruction{cost: helpCost, lengthShift: pageShift}
	case op == 0xd2: // ref.func
		r.skipNumbers(1)
		return instruction{cost: helpCost}
	case op >= 0x28 && op <= 0x3e: // loads and stores
		r.skipNumbers(2)
		return instruction{cost: 2}
	case op >= 0x20 && op <= 0x26, op >= 0x3f && op <= opI64Const, op == 0xd0: // one index or integer
		r.skipNumbers(1)
	case op == 0x43, op == 0x44: // f32.const, f64.const
		r.take(4 << (op - 0x43))
	case op == 0x1c: // select, with types
		r.sized()
	case op == 0x01, op == 0x1a, op == 0x1b, op >= 0x45 && op <= 0xc4, op == 0xd1: // no operands in the code
	case op == opMisc:
		return decodeMisc(r)
	case op == opVector:
		return decodeVector(r)
	default:
		r.fail(fmt.Errorf("opcode 0x%02x is not part of WebAssembly 2.0", op))
	}
	return instruction{cost: 1}
}

func decodeMisc(r *reader) instruction {
	switch op := r.unsigned(); op {
	case 0, 1, 2, 3, 4, 5, 6, 7: // saturating conversions
	case 9, 13, 16: // data.drop, elem.drop, table.size
		r.skipNumbers(1)
	case 8, 10: // memory.init, memory.copy
		r.skipNumbers(2)
		return instruction{cost: helpCost, lengthShift: byteShift}
	case 11: // memory.fill
		r.skipNumbers(1)
		return instruction{cost: helpCost, lengthShift: byteShift}
	case 12, 14: // table.init, table.copy
		r.skipNumbers(2)
		return instruction{cost: helpCost, lengthShift: entryShift}
	case 17: // table.fill
		r.skipNumbers(1)
		return instruction{cost: helpCost, lengthShift: entryShift}
	default: // table.grow among them, which would escape the cap on memory
		r.fail(fmt.Errorf("opcode 0xfc %d is not one that a policy may use", op))
	}
	return instruction{cost: 1}
}

func decodeVector(r *reader) instruction {
	switch op := r.unsigned(); {
	case op <= 11, op == 92, op == 93: // loads and stores
		r.skipNumbers(2)
	case op == 12, op == 13: // v128.const, i8x16.shuffle
		r.take(16)
	case op >= 21 && op <= 34: // one lane
		r.byte()
	case op >= 84 && op <= 91: // loads and stores of one lane
		r.skipNumbers(2)
		r.byte()
	case op > 255:
		r.fail(fmt.Errorf("opcode 0xfd %d is not part of WebAssembly 2.0", op))
	}
	return instruction{cost: 2}
}
