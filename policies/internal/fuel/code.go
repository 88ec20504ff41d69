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
	opLocalGet, opLocalSet, opLocalTee                  = 0x20, 0x21, 0x22
	opDrop, opI32LtS, opI32Sub                          = 0x1a, 0x48, 0x6b
	opFirstLoad, opLastStore                            = 0x28, 0x3e
	emptyBlock                                          = 0x40
)

// Costs, in units of one simple instruction.
const (
	callCost                = 100
	helpCost                = 50 // of an instruction that leaves compiled code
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

// The globals that metering adds, after the module's own.
const (
	fuelGlobal = iota
	scratchGlobal
	stackGlobal
	addedGlobals
)

type meter struct {
	signatures
	ownGlobals uint64
	ownLocals  uint64 // of the function in hand, with its parameters
	allLocals  uint64 // of all functions so far
	body       []byte // a buffer for each function in turn
}

func (m *meter) code(r *reader) []byte {
	functions := r.count()
	out := binary.AppendUvarint(make([]byte, 0, 2*len(r.data)), functions)
	var metered []byte
	for i := range functions {
		f := &reader{data: r.sized()}
		metered = m.function(metered[:0], f, m.ofFunction(m.imports+i))
		if f.err != nil {
			r.fail(fmt.Errorf("function %d: %w", i, f.err))
			return nil
		}
		out = appendSized(out, metered)
	}
	return out
}

func (m *meter) function(out []byte, r *reader, s signature) []byte {
	groups := r.count()
	declarations := r.data
	locals, vectors := m.readLocals(r, groups)
	declarations = declarations[:len(declarations)-len(r.data)]

	m.ownLocals = s.params + locals
	f := &frame{signatures: &m.signatures, locals: m.ownLocals, values: s.results, vectors: vectors || m.vectors}
	m.body = m.instructions(m.body[:0], r, f, callCost+int64(locals))
	if f.bytes() > StackBytes {
		// wazero would grow the stack for the frame before any check in it could run.
		return append(m.overflow(append(out, 0)), opEnd)
	}
	out = binary.AppendUvarint(out, groups+1)
	out = append(append(out, declarations...), 1, typeI32)
	if f.calls || f.bytes() > smallFrameBytes {
		out = m.enterFrame(out, m.ownLocals, f.bytes())
	}
	return append(out, m.body...)
}

func (m *meter) readLocals(r *reader, groups uint64) (locals uint64, vectors bool) {
	for range groups {
		locals += min(r.unsigned(), maxLocals+1)
		if locals > maxLocals {
			r.fail(fmt.Errorf("it has more than %d locals", maxLocals))
		}
		vectors = hasVector(r.valueTypes(1)) || vectors
	}
	m.allLocals += locals
	if m.allLocals > maxAllLocals {
		r.fail(fmt.Errorf("the module has more than %d locals", maxAllLocals))
	}
	return locals, vectors
}

// instructions charges each straight run of instructions at its start. It tests the
// counter only on entry, at loops and after calls: between those, code can only
// move forward through one function.
func (m *meter) instructions(out []byte, r *reader, f *frame, entryCost int64) []byte {
	var run []byte
	cost, check := entryCost, true
	for len(r.data) > 0 {
		code := r.data
		in := m.decode(r)
		code = code[:len(code)-len(r.data)]
		f.add(code)
		if in.lengthShift != 0 {
			run = m.chargeLength(run, in.lengthShift)
		}
		if code[0] == opCall || code[0] == opCallIndirect {
			run = m.beforeCall(run, m.ownLocals)
		}
		run = append(run, code...)
		cost += in.cost
		if !in.endsRun {
			continue
		}
		if cost > 0 {
			out = appendSigned(append(m.global(out, opGlobalGet, fuelGlobal), opI64Const), cost)
			out = m.global(append(out, opI64Sub), opGlobalSet, fuelGlobal)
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

func (m *meter) global(out []byte, op byte, added uint64) []byte {
	return binary.AppendUvarint(append(out, op), m.ownGlobals+added)
}

func (m *meter) check(out []byte) []byte {
	return append(m.global(out, opGlobalGet, fuelGlobal), opI64Const, 0, opI64LtS, opIf, emptyBlock, opUnreachable, opEnd)
}

// chargeLength pays for the length on top of the stack, and leaves it there.
func (m *meter) chargeLength(out []byte, shift int) []byte {
	op := byte(opI64Shl)
	if shift < 0 {
		op, shift = opI64ShrU, -shift
	}
	out = m.global(m.global(m.global(out, opGlobalSet, scratchGlobal), opGlobalGet, fuelGlobal), opGlobalGet, scratchGlobal)
	out = m.global(append(out, opI64ExtendU, opI64Const, byte(shift), op, opI64Sub), opGlobalSet, fuelGlobal)
	return m.global(m.check(out), opGlobalGet, scratchGlobal)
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
		if index := r.unsigned(); index >= m.ownGlobals {
			r.fail(fmt.Errorf("it uses global %d, which it does not define", index))
		}
	case op == opMemoryGrow:
		r.skipNumbers(1)
		return instruction{cost: helpCost, lengthShift: pageShift}
	case op == 0xd2: // ref.func
		r.skipNumbers(1)
		return instruction{cost: helpCost}
	case op >= opFirstLoad && op <= opLastStore:
		r.skipNumbers(2)
		return instruction{cost: 2}
	case op >= opLocalGet && op <= opLocalTee:
		if index := r.unsigned(); index >= m.ownLocals {
			r.fail(fmt.Errorf("it uses local %d, which it does not declare", index))
		}
	case op == 0x25, op == 0x26, op >= 0x3f && op <= opI64Const, op == 0xd0: // one index or integer
		r.skipNumbers(1)
	case op == 0x43, op == 0x44: // f32.const, f64.const
		r.take(4 << (op - 0x43))
	case op == 0x1c: // select, with types
		r.sized()
	case op == 0x01, op == opDrop, op == 0x1b, op >= 0x45 && op <= 0xc4, op == 0xd1: // no operands in the code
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
