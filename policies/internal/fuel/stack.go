package fuel

import "encoding/binary"

// StackBytes is the most native stack that the calls in progress may be estimated to take.
const StackBytes = 16 << 20

// smallFrameBytes is the most that a function which calls nothing may take without being counted.
const smallFrameBytes = 64 << 10

// A function works out, on entry, how much stack is left below its own frame, and keeps that in
// a new local. Before each call it copies the local to a global, where the callee finds it. So
// nothing has to be undone on the way out.

// enterFrame traps, and leaves the global negative, if the frame does not fit.
func (m *meter) enterFrame(out []byte, local, frameBytes uint64) []byte {
	out = m.global(out, opGlobalGet, stackGlobal)
	out = appendSigned(append(out, opI32Const), int64(frameBytes))
	out = binary.AppendUvarint(append(out, opI32Sub, opLocalTee), local)
	out = append(out, opI32Const, 0, opI32LtS, opIf, emptyBlock)
	return append(m.overflow(out), opEnd)
}

func (m *meter) overflow(out []byte) []byte {
	const minusOne = 0x7f
	out = m.global(append(out, opI32Const, minusOne), opGlobalSet, stackGlobal)
	return append(out, opUnreachable)
}

func (m *meter) beforeCall(out []byte, local uint64) []byte {
	out = binary.AppendUvarint(append(out, opLocalGet), local)
	return m.global(out, opGlobalSet, stackGlobal)
}
