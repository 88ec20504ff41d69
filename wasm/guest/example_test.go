package guest_test

import (
	"fmt"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/wasm/guest"
)

// A policy is a plain function, so it can be tested without WebAssembly.
func Example() {
	leastTransfer := func(o *observation.Observation) int {
		return guest.Least(o, func(n *observation.Node) float32 { return n.TransferS })
	}
	guest.Register(leastTransfer) // in a module, from func init

	o := observation.New(3)
	*o.Node(1) = observation.Node{Eligible: 1, TransferS: 4}
	*o.Node(2) = observation.Node{Eligible: 1, TransferS: 3}
	fmt.Println(leastTransfer(o))
	// Output: 2
}
