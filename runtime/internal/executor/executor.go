// Package executor runs attempts on this machine, each in a folder and a process
// group of its own.
//
// It reaps every child of the process, so nothing else in a program that uses it
// may wait for one.
package executor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/redact"
)

// SystemPath is the PATH that a service gives its tasks.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Executor holds what all attempts share.
type Executor struct {
	WorkDir    string // holds the attempts' folders
	User       *User  // whom tasks run as; nil for this process's own user
	Path       string // the tasks' PATH
	SecretsDir string // holds a file for each secret
	// SampleEvery is the interval of each attempt's series. With 0 they hold only its totals.
	SampleEvery time.Duration

	monitor monitor
}

// File is a file or a folder: Name within the attempt's folder, Stored outside it.
type File struct {
	Name, Stored string
	// Pattern makes Stored a folder of matches. For an output, Name is then the pattern. For an
	// input, it is the folder that they are merged into.
	Pattern bool
}

// Attempt is one run of a task's command.
type Attempt struct {
	ID      string // unique on this machine; names its folder and marks its processes
	Command string
	Env     []workflow.Variable // the last of a name wins
	Secrets []string            // names of further variables, whose values the log hides
	Timeout time.Duration
	Inputs  []File // copied in
	Outputs []File // moved out if the command succeeds
	Log     string // made only if the command prints something

	// Started is called when the process exists but has not begun the command, which
	// it does only if this returns nil. A command therefore never runs unrecorded.
	Started func(Process) error
}

// Result is how an attempt ended.
type Result struct {
	Err         error // nil if it succeeded
	ExitCode    *int  // nil if the command did not exit by itself
	Runtime     time.Duration
	InputBytes  int64
	OutputBytes []int64 // of each
	LogBytes    int64
	Usage       workflow.Usage
}

// Run runs an attempt and returns once none of its processes is left. Ending ctx
// stops it.
func (e *Executor) Run(ctx context.Context, a *Attempt) (r Result) {
	dir := filepath.Join(e.WorkDir, a.ID)
	if r.Err = os.Mkdir(dir, 0o700); r.Err != nil {
		return r
	}
	defer durable.RemoveAll(dir)
	launch, err := e.prepare(dir, a)
	if err != nil {
		return Result{Err: err}
	}
	r.InputBytes = launch.inputBytes
	e.supervise(ctx, a, launch, &r)
	if r.Err == nil {
		r.Err = launch.secrets.Error(e.collect(dir, a.Outputs, launch.inputs))
	}
	for i := 0; i < len(a.Outputs) && r.Err == nil; i++ {
		r.OutputBytes = append(r.OutputBytes, Size(a.Outputs[i].Stored))
	}
	return r
}

// launch is an attempt whose folder is ready.
type launch struct {
	id, dir    string
	args, env  []string
	secrets    *redact.Set
	inputs     stamps
	inputBytes int64
}

func (e *Executor) prepare(dir string, a *Attempt) (_ *launch, err error) {
	l := &launch{id: a.ID, dir: dir}
	secrets, err := e.readSecrets(a.Secrets)
	if err != nil {
		return nil, err
	}
	var values []string
	for _, secret := range secrets {
		values = append(values, secret.Value)
	}
	l.secrets = redact.New(values...)
	if l.env, err = e.environment(dir, a, secrets); err != nil {
		return nil, err
	}
	if l.inputBytes, err = stage(dir, a.Inputs); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(a.Outputs, func(f File) bool { return f.Pattern }) {
		if l.inputs, err = stampInputs(dir); err != nil {
			return nil, err
		}
	}
	if l.args, err = e.arguments(dir, a.Command); err != nil {
		return nil, err
	}
	return l, e.User.own(dir)
}

func (e *Executor) supervise(ctx context.Context, a *Attempt, l *launch, r *Result) {
	p, err := e.spawn(l)
	if err != nil {
		r.Err = fmt.Errorf("starting the command: %w", err)
		return
	}
	log := capture(p.output, a.Log, l.secrets)
	if r.Err = a.Started(p.Process); r.Err == nil {
		r.Err = context.Cause(ctx)
	}
	e.monitor.watch(p, e.SampleEvery)
	began := time.Now()
	if r.Err == nil {
		p.release()
		timeout := time.NewTimer(a.Timeout)
		select {
		case <-p.exited:
			r.ExitCode, r.Err = p.outcome()
		case <-ctx.Done():
			r.Err = context.Cause(ctx)
		case <-timeout.C:
			r.Err = fmt.Errorf("it passed its timeout of %v", a.Timeout)
		}
		timeout.Stop()
	}
	r.Runtime = time.Since(began)
	samples := e.monitor.leave(p)
	p.stop()
	r.Usage = samples.finish(r.Runtime.Seconds(), p.reapedSoFar())
	r.LogBytes = log.finish()
}
