//go:build cgo

package ort

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	onnxruntime "github.com/yalue/onnxruntime_go"
)

// arenaBytes caps the memory that all sessions together may use for tensors.
const arenaBytes = 128 << 20

// Load loads the library, once, and returns its path.
func Load() (string, error) { return load() }

var load = sync.OnceValues(func() (string, error) {
	path, err := find()
	if err == nil {
		err = initialise(path)
	}
	if err != nil {
		return "", fmt.Errorf("%w: %w. Verge needs version %s: `make build` or `make install` in Verge's source fetches it, "+
			"or take %s from the npm package onnxruntime-node@%[3]s and set %[5]s to its path",
			ErrUnavailable, err, Version, libraryName(), LibraryVariable)
	}
	return path, nil
})

func libraryName() string {
	if runtime.GOOS == "darwin" {
		return "libonnxruntime.1.dylib"
	}
	return "libonnxruntime.so.1"
}

// find looks beside the program, then in the user's cache.
func find() (string, error) {
	if path := os.Getenv(LibraryVariable); path != "" {
		return filepath.Abs(path)
	}
	var dirs []string
	if program, err := os.Executable(); err == nil {
		dirs = append(dirs, filepath.Join(filepath.Dir(program), "..", "lib", "verge"))
	}
	if cache, err := os.UserCacheDir(); err == nil {
		dirs = append(dirs, filepath.Join(cache, "verge", "onnxruntime-"+Version+"-"+runtime.GOOS+"-"+runtime.GOARCH))
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, libraryName())
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("there is no %s in %s", libraryName(), strings.Join(dirs, " or "))
}

func initialise(path string) error {
	// The library reports to Microsoft and writes a device id as it loads, before
	// its DisableTelemetry call could take effect.
	if err := os.Setenv("ORT_DISABLE_TELEMETRY", "1"); err != nil {
		return err
	}
	onnxruntime.SetSharedLibraryPath(path)
	if err := onnxruntime.InitializeEnvironment(onnxruntime.WithLogLevelFatal()); err != nil {
		return fmt.Errorf("%s is missing or is not that library (%w)", path, err)
	}
	const growAsRequested, byDefault = 1, -1
	arena, err := onnxruntime.NewArenaCfg(arenaBytes, growAsRequested, byDefault, byDefault)
	if err != nil {
		return err
	}
	defer arena.Destroy()
	cpu, err := onnxruntime.GetMemoryInfo()
	if err != nil {
		return err
	}
	return onnxruntime.CreateAndRegisterAllocator(cpu, arena)
}
