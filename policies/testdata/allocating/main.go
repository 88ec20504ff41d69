// Command allocating is eft as a careless user would write it.
package main

import (
	"fmt"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/wasm/guest"
	"github.com/verge-runtime/verge/wasm/heuristics"
)

var scratch []byte

func init() {
	guest.Register(func(o *observation.Observation) int {
		scratch = make([]byte, 100_000)
		fmt.Println("placing on one of", o.Len())
		return heuristics.EFT(o)
	})
}

func main() {}
