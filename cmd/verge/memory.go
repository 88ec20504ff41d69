package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The Go memory limits that services start with.
const (
	gatewayMemoryBytes = 48 << 20
	agentMemoryBytes   = 48 << 20
)

// limitMemory sets Go's soft limit, unless GOMEMLIMIT has. After each collection the limit
// is raised to leave some room above what is live, so that a long queue cannot make it thrash.
func limitMemory(least int64) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	var adjust func(struct{})
	adjust = func(struct{}) {
		const overheadBytes = 16 << 20
		metrics.Read(samples)
		debug.SetMemoryLimit(max(least, int64(samples[0].Value.Uint64()*5/4+samples[1].Value.Uint64())+overheadBytes))
		runtime.AddCleanup(new(*int), adjust, struct{}{})
	}
	adjust(struct{}{})
}
