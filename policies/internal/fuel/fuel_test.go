package fuel

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

const opNop, opI32Eqz, opI32Add = 0x01, 0x45, 0x6a

// module exports one function, f(i32) -> i32, which has so many more locals of i32, and a memory.
func module(locals uint64, code ...byte) []byte {
	body := slices.Concat(binary.AppendUvarint([]byte{1}, locals), []byte{typeI32}, code, []byte{opEnd})
	const sectionMemory = 5
	out := slices.Clone(magic)
	for _, s := range []section{
		{sectionType, []byte{1, functionType, 1, typeI32, 1, typeI32}},
		{sectionFunction, []byte{1, 0}},
		{sectionMemory, []byte{1, 0, 1}},
		{sectionExport, []byte{1, 1, 'f', 0, 0}},
		{sectionCode, appendSized([]byte{1}, body)},
	} {
		out = appendSized(append(out, s.id), s.body)
	}
	return out
}

// Two ways to add up the numbers from 1 to n.
var (
	sumByLoop = []byte{
		opLoop, emptyBlock,
		opLocalGet, 1, opLocalGet, 0, opI32Add, opLocalSet, 1,
		opLocalGet, 0, opI32Const, 1, opI32Sub, opLocalTee, 0, opBrIf, 0,
		opEnd, opLocalGet, 1,
	}
	sumByRecursion = []byte{
		opLocalGet, 0, opI32Eqz, opIf, emptyBlock, opI32Const, 0, opReturn, opEnd,
		opLocalGet, 0, opLocalGet, 0, opI32Const, 1, opI32Sub, opCall, 0, opI32Add,
	}
)

const plenty = 1 << 40

type outcome struct {
	result     uint64
	trapped    bool
	spent      int64
	outOfStack bool
}

func run(t *testing.T, module []byte, fuel int64, argument uint64) outcome {
	t.Helper()
	metered, err := Meter(module, fuel)
	if err != nil {
		t.Fatal(err)
	}
	runtime := wazero.NewRuntime(t.Context())
	defer runtime.Close(t.Context())
	instance, err := runtime.Instantiate(t.Context(), metered)
	if err != nil {
		t.Fatal(err)
	}
	stack := []uint64{argument}
	err = instance.ExportedFunction("f").CallWithStack(t.Context(), stack)
	return outcome{
		result: uint64(api.DecodeU32(stack[0])), trapped: err != nil,
		spent:      fuel - int64(instance.ExportedGlobal(Export).Get()),
		outOfStack: api.DecodeI32(instance.ExportedGlobal(StackExport).Get()) < 0,
	}
}

func TestMeteringKeepsTheResultAndChargesByTheWork(t *testing.T) {
	for name, code := range map[string][]byte{"loop": sumByLoop, "recursion": sumByRecursion} {
		m := module(1, code...)
		one, two, many := run(t, m, plenty, 1), run(t, m, plenty, 2), run(t, m, plenty, 10_000)
		step := two.spent - one.spent
		if many.trapped || many.result != 50_005_000 || step < 10 || many.spent != one.spent+9999*step {
			t.Errorf("%s: 1 gave %+v, 2 gave %+v and 10,000 gave %+v", name, one, two, many)
		}
		if short := run(t, m, many.spent/2, 10_000); !short.trapped || short.outOfStack || short.spent > many.spent/2+step {
			t.Errorf("%s, with half the fuel: %+v", name, short)
		}
	}
}

func TestBulkMemoryCostsByItsLength(t *testing.T) {
	fill := module(0, opI32Const, 0, opI32Const, 0, opLocalGet, 0, opMisc, 11, 0, opI32Const, 0)
	if extra := run(t, fill, plenty, 8000).spent - run(t, fill, plenty, 0).spent; extra != 1000 {
		t.Errorf("8,000 bytes cost %d", extra)
	}
}

func TestLargerFramesOverflowSooner(t *testing.T) {
	merges := slices.Concat( // of 100 locals, at the end of each of 100 blocks
		bytes.Repeat([]byte{opBlock, emptyBlock, opLocalGet, 0, opBrIf, 0}, 100),
		bytes.Repeat([]byte{opLocalGet, 0, opLocalSet, 1}, 100),
		bytes.Repeat([]byte{opEnd}, 100),
	)
	for _, c := range []struct {
		name             string
		module           []byte
		fits, overflowed uint64
	}{
		{"small", module(0, sumByRecursion...), 50_000, 200_000},
		{"many locals", module(10_000, sumByRecursion...), 100, 300},
		{"many merges", module(100, slices.Concat(merges, sumByRecursion)...), 100, 300},
	} {
		if got := run(t, c.module, plenty, c.fits); got.trapped {
			t.Errorf("%s, %d deep: %+v", c.name, c.fits, got)
		}
		if got := run(t, c.module, plenty, c.overflowed); !got.trapped || !got.outOfStack {
			t.Errorf("%s, %d deep: %+v", c.name, c.overflowed, got)
		}
	}
}

func TestCallsInTurnShareTheirStack(t *testing.T) {
	// f(n) calls f(0) n times, which would be 80 MB if each call kept its frame.
	m := module(10_000,
		opLocalGet, 0, opIf, emptyBlock, opLoop, emptyBlock,
		opI32Const, 0, opCall, 0, opDrop, opLocalGet, 0, opI32Const, 1, opI32Sub, opLocalTee, 0, opBrIf, 0,
		opEnd, opEnd, opI32Const, 5)
	if got := run(t, m, plenty, 1000); got.trapped || got.result != 5 {
		t.Errorf("got %+v", got)
	}
}

func TestAFrameLargerThanTheStackIsNeverEntered(t *testing.T) {
	code := slices.Concat(
		bytes.Repeat([]byte{opBlock, emptyBlock}, 2000),
		bytes.Repeat([]byte{opLocalGet, 0, opLocalSet, 1}, 2000),
		bytes.Repeat([]byte{opEnd}, 2000), []byte{opLocalGet, 0},
	)
	if got := run(t, module(2000, code...), plenty, 0); !got.outOfStack || got.spent != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestMeterNamesWhatItRefuses(t *testing.T) {
	whole := module(1, sumByLoop...)
	for want, m := range map[string][]byte{
		"it is not a WebAssembly module":                   []byte("#!/bin/sh"),
		"truncated or malformed":                           whole[:len(whole)-1],
		"function 0: it uses global 0, which it does not":  module(0, opI64Const, 1, opGlobalSet, 0), // the fuel
		"function 0: it uses local 1, which it does not":   module(0, opI32Const, 1, opLocalSet, 1),  // the stack that is left
		"function 0: it has more than 50000 locals":        module(50_001, opNop),
		"function 0: opcode 0x12 is not part of":           module(0, 0x12, 0), // return_call
		"function 0: opcode 0xfc 15 is not one that a pol": module(0, opMisc, 15, 0),
	} {
		if _, err := Meter(m, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
