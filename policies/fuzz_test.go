package policies_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/wasm/heuristics"
)

// answer is what a policy says before the fallback has any part in it.
type answer struct {
	node  int
	fault string
}

func ownAnswer(p *policies.Loaded, o *observation.Observation) answer {
	node, err := p.Place(o)
	if err != nil {
		return answer{fault: err.Error()}
	}
	return answer{node: node}
}

// decidesOrIsRefused holds that a small file cannot crash the host or have it allocate much, and
// that a policy which loads has a repeatable answer. It reports whether that was an eligible node.
func decidesOrIsRefused(t *testing.T, source *policies.Source) bool {
	t.Helper()
	source.Name = "damaged"
	o := randomObservation(rand.New(rand.NewPCG(1, 1)), 3)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	defer func() {
		runtime.ReadMemStats(&after)
		if allocatedMiB := (after.TotalAlloc - before.TotalAlloc) >> 20; allocatedMiB > 200 {
			t.Errorf("it took %d MiB", allocatedMiB)
		}
	}()
	p, err := source.Load("")
	if err != nil {
		if !strings.HasPrefix(err.Error(), "policy damaged: ") || strings.Contains(err.Error(), hostPanic) {
			t.Errorf("it was refused with %q", err)
		}
		return false
	}
	defer p.Close()
	own := ownAnswer(p, o)
	usable := own.fault == "" && o.Eligible(own.node)
	if strings.Contains(own.fault, hostPanic) {
		t.Errorf("the host panicked: %s", own.fault)
	}
	// Of a graph's scores it is the host that picks a node, so that must be eligible.
	if source.Bundle != nil && own.fault == "" && !usable {
		t.Errorf("it chose node %d, which is not eligible", own.node)
	}

	twin := must(source.Load(""))
	defer twin.Close()
	want := heuristics.EFT(o)
	if usable {
		want = own.node
	}
	if node, fault := policies.Decide(twin, o); node != want || (fault == nil) != usable {
		t.Errorf("its own answer is %+v, but a second load led to node %d and the fault %v", own, node, fault)
	}
	return usable
}

// hostPanic is in the text of a Go panic that wazero has turned into an error.
const hostPanic = "runtime error"

func TestDamagedModulesNeverPanicOrHang(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, name := range []string{"recursion", "abort"} {
		clean := must(os.ReadFile("testdata/faults/" + name + ".wasm"))
		const tries = 600
		decided := 0
		for range tries {
			module := bytes.Clone(clean)
			module[rng.IntN(len(module))] = byte(rng.IntN(256))
			if decidesOrIsRefused(t, &policies.Source{Module: module}) {
				decided++
			}
		}
		if decided == 0 || decided == tries {
			t.Errorf("%s: %d of %d damaged modules decided, so one outcome went untested", name, decided, tries)
		}
	}
}

func TestTheFuzzersSeedsReachADecision(t *testing.T) {
	sources := []*policies.Source{{Bundle: must((&policies.Source{Name: policies.Default}).Trained())}}
	for _, path := range must(filepath.Glob("testdata/faults/*.wasm")) {
		sources = append(sources, &policies.Source{Module: must(os.ReadFile(path))})
	}
	for i, source := range sources {
		if !decidesOrIsRefused(t, source) {
			t.Errorf("seed %d did not decide", i)
		}
	}
}

func FuzzWASM(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*/*.wasm")
	for _, path := range paths {
		module, _ := os.ReadFile(path)
		f.Add(module)
	}
	f.Fuzz(func(t *testing.T, module []byte) { decidesOrIsRefused(t, &policies.Source{Module: module}) })
}

func FuzzONNX(f *testing.F) {
	b, err := (&policies.Source{Name: policies.Default}).Trained()
	if err != nil {
		f.Fatal(err)
	}
	f.Add([]byte(`{"format": 1, "observation_version": 1}`), b.Tier, b.Node)
	f.Fuzz(func(t *testing.T, manifest, tier, node []byte) {
		decidesOrIsRefused(t, &policies.Source{Bundle: &bundle.Bundle{Manifest: manifest, Tier: tier, Node: node}})
	})
}
