package policies_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/policies"
)

// decidesOrIsRefused holds that a small file cannot crash the host, or have it allocate much.
func decidesOrIsRefused(t *testing.T, source *policies.Source) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if p, err := source.Load(""); err == nil {
		o := randomObservation(rand.New(rand.NewPCG(1, 1)), 3)
		if node, _ := policies.Decide(p, o); !o.Eligible(node) {
			t.Errorf("node %d is not eligible", node)
		}
		p.Close()
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 200<<20 {
		t.Errorf("it took %d MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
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
