package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/verge-runtime/verge/models/ort"
	"github.com/verge-runtime/verge/runtime/agent"
)

// TestMain puts this binary on PATH as verge, so every test here runs the real
// program as a process of its own, under the race detector if the tests are.
// On a machine that offers no sandbox, it runs without one.
func TestMain(m *testing.M) {
	isTests := filepath.Ext(os.Args[0]) == ".test"
	if isTests && os.Getenv("CI") == "" && agent.TakeSurvey().NoSandbox != nil {
		os.Setenv(noSandboxVariable, "1")
	}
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
		env.Setenv(noSandboxVariable, os.Getenv(noSandboxVariable))
		env.Setenv(ort.LibraryVariable, must(ort.Load()))
		env.Setenv("XDG_CACHE_HOME", must(os.UserCacheDir())) // for compiled modules
		return nil
	}})
}
