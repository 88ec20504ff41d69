package process

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/runner"
)

// rig runs real commands, which may write to the folder $SHARED.
type rig struct {
	*testing.T
	runner   *runner.Runner
	shared   string
	programs string // once they are written
}

func newRig(t *testing.T) *rig {
	blobs, err := blob.Open(blob.Config{Dir: t.TempDir(), Volatile: true})
	if err != nil {
		t.Fatal(err)
	}
	driver := &Driver{}
	t.Cleanup(driver.Close)
	return &rig{T: t, shared: t.TempDir(), runner: &runner.Runner{Driver: driver, Blobs: blobs, WorkDir: t.TempDir(), Path: runner.SystemPath, Volatile: true}}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) attempt(command string) *runner.Attempt {
	id := datadir.NewID()
	return &runner.Attempt{ID: id, Command: command, Env: workflow.Literals("SHARED=" + r.shared), Timeout: time.Hour, Log: filepath.Join(r.shared, id)}
}

func (r *rig) run(a *runner.Attempt) (result runner.Result, log string) {
	result = r.runner.Run(r.Context(), a)
	return result, r.read(a.ID)
}

func (r *rig) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(r.shared, name))
	return strings.TrimSpace(string(data))
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("gave up waiting until " + what)
		}
	}
}
