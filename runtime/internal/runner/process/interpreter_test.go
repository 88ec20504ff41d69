package process

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/runner"
)

func TestACommandWhoseInterpreterIsMissingDoesNotBegin(t *testing.T) {
	r := newRig(t)
	r.programs = t.TempDir()
	r.runner.Path = r.path()
	absent := filepath.Join(r.programs, "lang")
	r.check(os.WriteFile(filepath.Join(r.programs, "tool"), []byte("#!/usr/bin/env lang\n"), 0o755))
	names := map[string]string{"#!" + absent: absent, "#!/usr/bin/env lang": "lang", "#!lang -x": "lang"}
	if hasSmallShell() {
		names["tool --flag"] = "lang"
	}
	for command, name := range names {
		a := r.attempt(command)
		a.Started = func(runner.Handle) error { return errors.New("it began") }
		result, _ := r.run(a)
		lack, ok := errors.AsType[*runner.MissingInterpreterError](result.Err)
		if !ok || lack.Name != name || lack.OnOwnPath || HasInterpreter(r.path(), name) {
			t.Errorf("%q: %v", command, result.Err)
		}
	}

	r.check(os.Symlink("/bin/true", absent))
	for command, name := range names {
		result, _ := r.run(r.attempt(command))
		if result.Err != nil || !HasInterpreter(r.path(), name) {
			t.Errorf("%q, once it is installed: %v", command, result.Err)
		}
	}

	a := r.attempt("#!/usr/bin/env lang")
	a.Env = workflow.Literals("PATH=/bin")
	result, _ := r.run(a)
	lack, ok := errors.AsType[*runner.MissingInterpreterError](result.Err)
	if !ok || !lack.OnOwnPath {
		t.Errorf("on its own PATH: %#v", result.Err)
	}
}
