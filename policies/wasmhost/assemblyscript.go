package wasmhost

import (
	"context"
	"fmt"

	"github.com/tetratelabs/wazero/api"
	"golang.org/x/text/encoding/unicode"
)

const (
	assemblyScriptModule = "env"
	maxMessageBytes      = 400
)

// offerAssemblyScript gives the guest what AssemblyScript's standard library imports. As with WASI,
// output goes nowhere, and neither the clock nor the seed is real, so that decisions can be repeated.
// wazero's own version of abort would lose the message, and lacks the console.
func (p *Policy) offerAssemblyScript(ctx context.Context) error {
	if !p.imports(assemblyScriptModule) {
		return nil
	}
	const i32, f64 = api.ValueTypeI32, api.ValueTypeF64
	env := p.runtime.NewHostModuleBuilder(assemblyScriptModule)
	offer := func(f api.GoModuleFunc, params, results []api.ValueType, names ...string) {
		for _, name := range names {
			env.NewFunctionBuilder().WithGoModuleFunction(f, params, results).Export(name)
		}
	}
	offer(abort, []api.ValueType{i32, i32, i32, i32}, nil, "abort")
	offer(ignore, []api.ValueType{i32, i32, f64, f64, f64, f64, f64}, nil, "trace")
	offer(ignore, []api.ValueType{i32, i32}, nil, "console.assert")
	offer(ignore, []api.ValueType{i32}, nil,
		"console.log", "console.debug", "console.info", "console.warn", "console.error", "console.time", "console.timeLog", "console.timeEnd")
	offer(returnOne, nil, []api.ValueType{f64}, "seed", "Date.now", "performance.now")
	_, err := env.Instantiate(ctx)
	return err
}

func ignore(_ context.Context, caller api.Module, _ []uint64) { spend(caller, hostCallFuel) }

func returnOne(_ context.Context, caller api.Module, stack []uint64) {
	spend(caller, hostCallFuel)
	stack[0] = api.EncodeF64(1)
}

// abort is called for a failed assertion, an index out of range or a throw. wazero turns its panic into a trap.
func abort(_ context.Context, caller api.Module, stack []uint64) {
	message := readString(caller.Memory(), api.DecodeU32(stack[0]))
	file := readString(caller.Memory(), api.DecodeU32(stack[1]))
	panic(fmt.Errorf("it aborted with %q at line %d of %q", message, api.DecodeU32(stack[2]), file))
}

// readString returns the start of a string, which is UTF-16 and follows its length in bytes.
// It returns "" for null, and for anything else that is out of range.
func readString(memory api.Memory, at uint32) string {
	length, _ := memory.ReadUint32Le(at - 4)
	data, _ := memory.Read(at, min(length, maxMessageBytes))
	text, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Bytes(data) // it replaces what is invalid
	return string(text)
}
