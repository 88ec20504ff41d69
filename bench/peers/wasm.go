//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/verge-runtime/verge/bench/internal/load"
	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/policies/wasmhost"
	"github.com/verge-runtime/verge/wasm/modules"
)

// wasm runs eft's module as a user's. The peer's deadline is set once, not for each call.
func wasm() {
	module := must.Get(modules.Read("eft"))
	ours := must.Get(wasmhost.Load(module, wasmhost.Options{}))
	defer ours.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	defer cancel()
	runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCloseOnContextDone(true))
	defer runtime.Close(ctx)
	wasi_snapshot_preview1.MustInstantiate(ctx, runtime)
	guarded := must.Get(runtime.InstantiateWithConfig(ctx, module, wazero.NewModuleConfig().WithStartFunctions("_initialize")))
	for _, nodes := range []int{24, 1000} {
		_, o := load.Decision(nodes, ours)
		at := must.Get(guarded.ExportedFunction("verge_buffer").Call(ctx, uint64(len(o.Bytes()))))[0]
		decide, stack := guarded.ExportedFunction("verge_place"), []uint64{0}
		times(fmt.Sprintf("A user's WASM policy at %d nodes", nodes), "wazero's guard", microseconds(func() { must.Get(ours.Place(o)) }), microseconds(func() {
			guarded.Memory().Write(uint32(at), o.Bytes())
			stack[0] = uint64(nodes)
			must.Do(decide.CallWithStack(ctx, stack))
		}))
	}
}
