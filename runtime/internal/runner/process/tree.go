package process

import (
	"syscall"
	"time"

	"github.com/verge-runtime/verge/core/backoff"
)

var killBackoff = backoff.Policy{FirstS: 0.001, LongestS: 1}

// killTree goes on until nothing is found, as processes may fork while they are killed.
func killTree(leader identity, marker string, known []identity) {
	for round := 1; ; round++ {
		known = findTree(leader, marker, known)
		if signalAll(known, syscall.SIGKILL) == 0 {
			return
		}
		time.Sleep(killBackoff.After(round))
	}
}

func signalAll(tree []identity, sig syscall.Signal) (reached int) {
	for _, p := range tree {
		if syscall.Kill(p.PID, sig) == nil {
			reached++
		}
	}
	return reached
}
