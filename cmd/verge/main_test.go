package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/verge-runtime/verge/models/ort"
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
