package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// leastMemoryBytes is the Go memory limit that a service starts with.
const leastMemoryBytes = 48 << 20

// limitMemory sets Go's soft limit, unless GOMEMLIMIT has. After each collection the limit
// is raised to leave some room above what is live, so that a long queue cannot make it thrash.
func limitMemory() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	var adjust func(struct{})
	adjust = func(struct{}) {
		const overheadBytes = 16 << 20
		metrics.Read(samples)
		debug.SetMemoryLimit(max(leastMemoryBytes, int64(samples[0].Value.Uint64()*5/4+samples[1].Value.Uint64())+overheadBytes))
		runtime.AddCleanup(new(*int), adjust, struct{}{})
	}
	adjust(struct{}{})
}
