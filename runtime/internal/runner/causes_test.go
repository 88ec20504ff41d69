package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

type brokenDriver struct{ *fake }

func (brokenDriver) Prepare(*Job) (Instance, error) { return nil, errors.New("the shim was killed") }

func TestOnlyTheMachinesFailuresLeaveAnAttemptUnprepared(t *testing.T) {
	failWith := func(err error) func(*rig) {
		return func(r *rig) { r.command = func(context.Context, *Job) error { return err } }
	}
	for name, c := range map[string]struct {
		spoil func(*rig)
		want  bool
	}{
		"no folder":  {func(r *rig) { r.runner.WorkDir = filepath.Join(r.runner.WorkDir, "gone") }, true},
		"no sandbox": {func(r *rig) { r.runner.Driver = brokenDriver{r.fake} }, true},
		"no process": {failWith(fmt.Errorf("starting the command: %w", syscall.EAGAIN)), true},
		"too long":   {failWith(fmt.Errorf("starting the command: %w", syscall.E2BIG)), false},
		"its status": {failWith(errors.New("it exited with status 1")), false},
		"no secret":  {func(r *rig) { r.attempt.Secrets = []string{"KEY"} }, false},
		"a clash":    {func(r *rig) { r.input("f", "a"); r.input("f", "b") }, false},
	} {
		r := newRig(t)
		c.spoil(r)
		result := r.runner.Run(t.Context(), r.attempt)
		if result.Err == nil || result.Unprepared != c.want {
			t.Errorf("%s: %+v", name, result)
		}
	}
}

func TestAScriptWithCRLFIsNamedWhenSomethingIsNotFound(t *testing.T) {
	r, w := newRig(t), &workspace{dir: t.TempDir()}
	r.write(w.dir, "crlf", "#!/bin/sh\r\ntrue\r\n")
	r.write(w.dir, "bare.sh", "true\r\n")
	r.write(w.dir, "lf.sh", "#!/bin/sh\ntrue\n")
	r.write(w.dir, "table.csv", "a,b\r\n")
	r.check(syscall.Mkfifo(filepath.Join(w.dir, "fifo"), 0o600))
	for _, c := range []struct {
		command string
		status  int
		named   bool
	}{{"./crlf", 127, true}, {"true\nx=$(./crlf)", 126, true}, {"sh bare.sh", 127, true}, {"./crlf", 1, false}, {"./lf.sh table.csv fifo .", 127, false}} {
		result := Result{Err: errors.New("it failed"), ExitCode: &c.status}
		w.explainLineEnds(c.command, &result)
		if strings.Contains(result.Err.Error(), "CRLF") != c.named {
			t.Errorf("%q with status %d: %v", c.command, c.status, result.Err)
		}
	}
}
