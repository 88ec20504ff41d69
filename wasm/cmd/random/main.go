// Command random is the module of the heuristic of that name.
package main

import (
	"github.com/verge-runtime/verge/wasm/guest"
	"github.com/verge-runtime/verge/wasm/heuristics"
)

func init() { guest.Register(heuristics.Random) }

func main() {}
