//go:build linux

package main

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"strings"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/bench/internal/rig"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/models/signed"
)

// refusals times input that is past a stated limit.
func refusals(dir string) {
	const deep = 1_000_000
	for _, bad := range []struct{ what, text, cause string }{
		{"a file of 200 MB", strings.Repeat("#", 200e6), "limit"},
		{"20 million values", "tasks: [" + strings.Repeat("a,", 20e6), "limit"},
		{"deep YAML", "tasks: " + strings.Repeat("[", deep), "depth"},
		{"deep JSON", `{"schemaVersion": "1.5", "x": ` + strings.Repeat("[", deep), "depth"},
		{"deep XML", "<adag>" + strings.Repeat("<a>", deep), "deep"},
		{"100 million values by aliases", "env: &e {" + repeat(10_000, "V%d: x", ",") + "}\ntasks:\n" + repeat(10_000, "- {name: t%d, env: *e}", "\n"), "aliases"},
		{"a range of a billion", "tasks: [{name: a, each: 1..1000000000}]", "range"},
		{"one task too many, written out", "tasks:\n" + repeat(workflow.MaxTasks+1, "- name: t%d", "\n"), "limit"},
	} {
		fmt.Printf("refusing %s: %s\n", bad.what, ending(bad.cause, "validate", rig.Write(dir, "bad", bad.text)))
	}
	f := must.Get(os.Create(dir + "/bundle"))
	defer f.Close()
	must.Do(signed.Write(f, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), &signed.Policy{Module: make([]byte, 300e6)}, nil))
	fmt.Println("refusing a bundle that expands to 400 MB:", ending("limit", "policy", "check", f.Name()))
}
