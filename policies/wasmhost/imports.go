package wasmhost

import (
	"errors"
	"slices"

	"github.com/tetratelabs/wazero/api"

	"github.com/verge-runtime/verge/policies/internal/fuel"
)

// hostCallFuel is the least that a call of an imported function costs.
const hostCallFuel = 1000

func (p *Policy) imports(module string) bool {
	return slices.ContainsFunc(p.compiled.ImportedFunctions(), func(f api.FunctionDefinition) bool {
		from, _, _ := f.Import()
		return from == module
	})
}

// spend charges a guest for the host's work.
func spend(caller api.Module, cost int64) {
	counter, metered := caller.ExportedGlobal(fuel.Export).(api.MutableGlobal)
	if !metered {
		return
	}
	left := int64(counter.Get()) - cost
	counter.Set(uint64(left))
	if left < 0 {
		panic(errors.New("out of fuel")) // wazero turns this into a trap
	}
}
