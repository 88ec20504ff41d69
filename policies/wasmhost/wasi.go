package wasmhost

import (
	"context"
	"strings"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	wasi "github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// wasiItemFuel is the cost of each byte, buffer or subscription that a call is given.
const wasiItemFuel = 32

// offerWASI gives the guest wazero's defaults: no files, network, environment or
// real clock. The host's work in a call is charged to the guest's counter, or a
// guest could spin in random_get.
func (p *Policy) offerWASI(ctx context.Context) error {
	if !p.imports(wasi.ModuleName) {
		return nil
	}
	charge := func(def api.FunctionDefinition) experimental.FunctionListener {
		var lengths []int
		for i, name := range def.ParamNames() {
			if strings.HasSuffix(name, "_len") || name == "nsubscriptions" {
				lengths = append(lengths, i)
			}
		}
		return experimental.FunctionListenerFunc(
			func(_ context.Context, caller api.Module, _ api.FunctionDefinition, params []uint64, _ experimental.StackIterator) {
				cost := int64(hostCallFuel)
				for _, i := range lengths {
					cost += wasiItemFuel * int64(uint32(params[i]))
				}
				spend(caller, cost)
			})
	}
	_, err := wasi.Instantiate(experimental.WithFunctionListenerFactory(ctx, experimental.FunctionListenerFactoryFunc(charge)), p.runtime)
	return err
}
