package wasmhost

import (
	"context"
	"errors"
	"strings"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	wasi "github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/verge-runtime/verge/policies/internal/fuel"
)

const (
	wasiCallFuel = 1000
	wasiItemFuel = 32 // for each byte, buffer or subscription that a call is given
)

// offerWASI gives the guest wazero's defaults: no files, network, environment or
// real clock. The host's work in a call is charged to the guest's counter, or a
// guest could spin in random_get.
func (p *Policy) offerWASI(ctx context.Context) error {
	if len(p.compiled.ImportedFunctions()) == 0 {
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
				counter, metered := caller.ExportedGlobal(fuel.Export).(api.MutableGlobal)
				if !metered {
					return
				}
				left := int64(counter.Get()) - wasiCallFuel
				for _, i := range lengths {
					left -= wasiItemFuel * int64(uint32(params[i]))
				}
				if counter.Set(uint64(left)); left < 0 {
					panic(errors.New("out of fuel")) // wazero turns this into a trap
				}
			})
	}
	_, err := wasi.Instantiate(experimental.WithFunctionListenerFactory(ctx, experimental.FunctionListenerFactoryFunc(charge)), p.runtime)
	return err
}
