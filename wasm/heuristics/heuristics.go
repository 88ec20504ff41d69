// Package heuristics holds the built-in rules of placement. Each is compiled into
// a module of its own, and linked natively only as the fallback, for calibration
// and as a teacher in training.
//
// Every product is rounded to float32 on its own, because arm64 would otherwise
// fuse it with a sum and could break a tie differently from WebAssembly.
package heuristics

import (
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/wasm/guest"
)

// Random takes any eligible node, with equal chances.
func Random(o *observation.Observation) int {
	var eligible uint64
	for i := range o.Len() {
		if o.Node(i).Eligible != 0 {
			eligible++
		}
	}
	skip := uint64(o.Seed()) * eligible >> 32
	for i := range o.Len() {
		if o.Node(i).Eligible != 0 {
			if skip == 0 {
				return i
			}
			skip--
		}
	}
	return -1
}

// EFT takes the earliest estimated finish.
func EFT(o *observation.Observation) int {
	return guest.Least(o, func(n *observation.Node) float32 { return n.FinishS })
}

// watts is the power term of the scheduling paper's equation 6.
func watts(n *observation.Node) float32 { return float32(n.Utilisation*n.BusyWatts) + n.IdleWatts }

// EES takes the least energy by equation 6, blind to queues.
func EES(o *observation.Observation) int {
	return guest.Least(o, func(n *observation.Node) float32 { return n.RunS * watts(n) })
}

// EDA takes the least product of delay and energy (equation 26).
func EDA(o *observation.Observation) int {
	return guest.Least(o, func(n *observation.Node) float32 { return n.FinishS * (n.RunS + n.WaitS) * watts(n) })
}

// Thrift takes the least added energy among the nodes that meet the task's
// deadline, and of those the earliest finish. If none meets it, Thrift is EFT.
func Thrift(o *observation.Observation) int {
	best := -1
	var leader *observation.Node
	for i := range o.Len() {
		n := o.Node(i)
		if n.Eligible == 0 || n.SlackS < 0 {
			continue
		}
		if best < 0 || n.AddedEnergyJ < leader.AddedEnergyJ || n.AddedEnergyJ == leader.AddedEnergyJ && n.FinishS < leader.FinishS {
			best, leader = i, n
		}
	}
	if best < 0 {
		return EFT(o)
	}
	return best
}
