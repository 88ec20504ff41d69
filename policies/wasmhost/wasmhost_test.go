package wasmhost_test

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/policies/wasmhost"
)

func load(t *testing.T, name string, opts wasmhost.Options) (*wasmhost.Policy, error) {
	t.Helper()
	module, err := os.ReadFile("../testdata/" + name + ".wasm")
	if err != nil {
		t.Fatal(err)
	}
	p, err := wasmhost.Load(module, opts)
	if err == nil {
		t.Cleanup(func() { p.Close() })
	}
	return p, err
}

func mustLoad(t *testing.T, name string, opts wasmhost.Options) *wasmhost.Policy {
	t.Helper()
	p, err := load(t, name, opts)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// The guests in faults/ misbehave at one priority, and otherwise take the first eligible node.
const usual, provoking = 0, 7

func place(p *wasmhost.Policy, priority float32) (int, error) {
	o := observation.New(3)
	o.Task().Priority, o.Node(2).Eligible = priority, 1
	return p.Place(o)
}

func TestEachFaultIsNamedAndLeavesTheGuestUsable(t *testing.T) {
	const fuel, stack = "verge_place ran past its limit of instructions", "verge_place ran past its limit of 16 MiB of stack"
	for name, want := range map[string]string{
		"loop": fuel, "recursion": fuel, "fill": fuel, "host": fuel, "memory": fuel, "stack": stack, "frames": stack,
		"trap":  "verge_place trapped: wasm error: unreachable",
		"abort": `verge_place trapped: it aborted with "no" at line 12 of "a.ts"`,
	} {
		p := mustLoad(t, "faults/"+name, wasmhost.Options{})
		for range 2 {
			if _, err := place(p, provoking); err == nil || err.Error() != want {
				t.Errorf("%s: got %v, want %s", name, err, want)
			}
			if node, err := place(p, usual); node != 2 || err != nil {
				t.Errorf("%s, after its fault: node %d, %v", name, node, err)
			}
		}
	}
}

func TestBadModulesAreRefusedAtLoad(t *testing.T) {
	for name, want := range map[string]string{
		"abi": "ABI 1", "endless-initialize": "limit", "endless-start": "starting", "foreign-import": `"now" is not exported in module "env"`,
		"huge-memory": "over limit", "newer": "upgrade Verge", "no-exports": "must export verge_abi", "table-grow": "0xfc 15",
	} {
		if _, err := load(t, "refused/"+name, wasmhost.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func TestARunawayRecursionTakesLittleMemory(t *testing.T) {
	for _, name := range []string{"stack", "frames"} {
		p := mustLoad(t, "faults/"+name, wasmhost.Options{})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := place(p, provoking)
		runtime.ReadMemStats(&after)
		// wazero doubles its stack, so this counts the smaller ones that it has dropped.
		allocatedMiB := (after.TotalAlloc - before.TotalAlloc) >> 20
		if err == nil || allocatedMiB > 64 {
			t.Errorf("%s allocated %d MiB (%v)", name, allocatedMiB, err)
		}
	}
}

func TestCachedCodeWithoutTheLimitsIsNotReused(t *testing.T) {
	dir := t.TempDir()
	mustLoad(t, "faults/frames", wasmhost.Options{Trusted: true, CacheDir: dir})
	for range 2 { // compiled, then from the cache
		p := mustLoad(t, "faults/frames", wasmhost.Options{CacheDir: dir})
		if _, err := place(p, provoking); err == nil || !strings.Contains(err.Error(), "MiB of stack") {
			t.Errorf("got %v", err)
		}
	}
}
