package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/verge-runtime/verge/models/ort"
	"github.com/verge-runtime/verge/wasm/modules"
)

// TestMain puts this binary on PATH as verge, so every test here runs the real
// program as a process of its own, under the race detector if the tests are.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"verge": main, "nats-server": natsServer})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var repository = must(filepath.Abs("../.."))

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Setup: func(env *testscript.Env) error {
		env.Setenv("REPO", repository)
		env.Setenv(ort.LibraryVariable, must(ort.Load()))
		env.Setenv("XDG_CACHE_HOME", must(os.UserCacheDir())) // for compiled modules
		return nil
	}})
}

// The instances are those of wfcommons/WfInstances, which are not ours to ship.
func TestPublicInstancesSimulate(t *testing.T) {
	files := must(filepath.Glob(filepath.Join(repository, "../shared/data/workflows/wfformat/*.json")))
	if len(files) == 0 {
		t.Skip("there are no public instances beside the repository")
	}
	names := append(modules.Names(), "default")
	for _, file := range files {
		if testing.Short() && !strings.Contains(file, "helloworld") {
			continue
		}
		out := verge(t, "sim", file, "--json", "--policy", strings.Join(names, ","))
		if strings.Count(out, `"completed_rate":1,`) != len(names) || strings.Count(out, `"fallbacks":0`) != len(names) {
			t.Errorf("%s: %s", file, out)
		}
	}
}
