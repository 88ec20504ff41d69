package fuel

// frameOverheadBytes is for the return address and the registers that a function saves.
const frameOverheadBytes = 128

// frame estimates, from above, the native stack that one call of a function takes. wazero does
// not tell, but it gives a value at most one slot, so it is enough to count values. Besides
// those that instructions make, a local is a new value wherever two paths that may set it meet.
type frame struct {
	*signatures
	locals  uint64 // with the parameters
	values  uint64
	sets    uint64 // instructions so far that set a local
	open    []block
	calls   bool
	vectors bool
}

// block is a block, loop or if whose end has not been reached.
type block struct {
	loop       bool
	carried    uint64 // its parameters and results
	setsBefore uint64
	branches   uint64 // to it
}

// add counts one instruction, which has been decoded already.
func (f *frame) add(code []byte) {
	r := &reader{data: code}
	switch op := r.byte(); op {
	case opLocalGet, opGlobalSet, opDrop, opReturn, opElse, opUnreachable:
	case opLocalSet, opLocalTee:
		f.sets++
	case opBlock, opLoop, opIf:
		f.open = append(f.open, block{loop: op == opLoop, carried: f.carried(r), setsBefore: f.sets})
	case opEnd:
		f.closeBlock()
	case opBr, opBrIf:
		f.branch(r.unsigned())
	case opBrTable:
		for range r.count() + 1 {
			f.branch(r.unsigned())
		}
	case opCall:
		f.call(f.ofFunction(r.unsigned()))
	case opCallIndirect:
		f.call(f.ofType(r.unsigned()))
	default:
		f.vectors = f.vectors || op == opVector
		f.values++
		if op >= opFirstLoad && op <= opLastStore || op == opVector {
			f.values++ // its address is kept for later use
		}
	}
}

// carried reads a block's type. That is one byte from 0x40 on for one value or none, and otherwise an index.
func (f *frame) carried(r *reader) uint64 {
	switch {
	case len(r.data) == 1 && r.data[0] == emptyBlock:
		return 0
	case len(r.data) == 1 && r.data[0] > emptyBlock:
		return 1
	}
	s := f.ofType(r.unsigned())
	return s.params + s.results
}

func (f *frame) call(s signature) {
	f.calls = true
	f.values += s.params + s.results + 1
}

func (f *frame) branch(depth uint64) {
	if depth < uint64(len(f.open)) {
		f.open[uint64(len(f.open))-1-depth].branches++
	}
}

func (f *frame) closeBlock() {
	if len(f.open) == 0 { // the function's own end
		return
	}
	b := f.open[len(f.open)-1]
	f.open = f.open[:len(f.open)-1]
	merged := b.carried + min(f.sets-b.setsBefore, f.locals)
	if b.loop {
		merged *= 1 + b.branches // each branch back may copy them all
	}
	f.values += merged
}

func (f *frame) bytes() uint64 {
	slotBytes := uint64(8)
	if f.vectors {
		slotBytes = 16
	}
	return frameOverheadBytes + slotBytes*(f.locals+f.values)
}
