// Package guest turns a Go function into a Verge policy module. Call Register
// from an init function, give the program an empty main, and build it with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o policy.wasm
package guest

import "github.com/verge-runtime/verge/core/observation"

// ABI is the version of the calls between host and module.
const ABI = 1

// Policy returns the index of an eligible node; there is always one. The
// observation holds only during the call.
type Policy func(o *observation.Observation) int

var registered Policy //nolint:unused // read by the exports, which only wasip1 builds

// Register makes p the module's policy.
func Register(p Policy) { registered = p }

// Least returns the eligible node with the least cost. Of equals, the first wins.
func Least(o *observation.Observation, cost func(n *observation.Node) float32) int {
	best, least := -1, float32(0)
	for i := range o.Len() {
		if n := o.Node(i); n.Eligible != 0 {
			if c := cost(n); best < 0 || c < least {
				best, least = i, c
			}
		}
	}
	return best
}
