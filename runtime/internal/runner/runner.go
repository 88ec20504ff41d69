// Package runner runs attempts on this machine, for the gateway and the agent alike. It gives
// each a folder with its inputs, keeps its log and its outputs, and leaves the command to a Driver.
package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/redact"
)

// SystemPath is the PATH that a service gives its tasks.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Runner holds what all attempts share. It is safe for concurrent use.
type Runner struct {
	Driver     Driver
	WorkDir    string // holds the attempts' folders
	User       *User  // whom tasks run as; nil for this process's own user
	Path       string // the tasks' PATH
	SecretsDir string // holds a file for each secret
	// Volatile leaves out every flush, for files that are thrown away.
	Volatile bool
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

	// Started, if set, is called just before the command begins, which it does only if this
	// returns nil. A command therefore never runs unrecorded.
	Started func(Handle) error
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

// Run runs an attempt, and returns once nothing of it is left running. Ending ctx stops it.
// By then its outputs, its log and the folder that names them are on the disk. Flushing
// that folder's own name is left to the caller, who knows whether it is new.
func (r *Runner) Run(ctx context.Context, a *Attempt) Result {
	dir := filepath.Join(r.WorkDir, a.ID)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return Result{Err: err}
	}
	defer durable.RemoveAll(dir)
	w, err := r.prepare(dir, a)
	if err != nil {
		return Result{Err: err}
	}
	result := r.execute(ctx, a, w)
	result.InputBytes = w.inputBytes
	if result.Err == nil {
		result.Err = w.secrets.Error(r.collect(dir, a.Outputs, w.inputs))
	}
	if err := r.flush(a, &result); err != nil && result.Err == nil {
		result.Err = fmt.Errorf("flushing its outputs: %w", err)
	}
	if result.Err != nil {
		return result
	}
	for _, out := range a.Outputs {
		result.OutputBytes = append(result.OutputBytes, Size(out.Stored))
	}
	return result
}

// Recover ends what an attempt of an earlier run of this program has left running, and
// returns when that is gone.
func (r *Runner) Recover(handle Handle, attemptID string) {
	if handle != "" {
		r.Driver.Recover(handle, attemptID)
	}
}

// workspace is an attempt's folder, with its inputs in place.
type workspace struct {
	dir        string
	env        []string
	secrets    *redact.Set
	inputs     stamps
	inputBytes int64
}

func (r *Runner) prepare(dir string, a *Attempt) (*workspace, error) {
	secrets, err := r.readSecrets(a.Secrets)
	if err != nil {
		return nil, err
	}
	var values []string
	for _, secret := range secrets {
		values = append(values, secret.Value)
	}
	w := &workspace{dir: dir, secrets: redact.New(values...)}
	w.env, err = r.environment(dir, a, secrets)
	if err != nil {
		return nil, err
	}
	w.inputBytes, err = stage(dir, a.Inputs)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(a.Outputs, func(f File) bool { return f.Pattern }) {
		w.inputs, err = stampInputs(dir)
		if err != nil {
			return nil, err
		}
	}
	return w, r.User.own(dir)
}

// environment sets first what an attempt's variables may refer to, and last what they may not.
func (r *Runner) environment(dir string, a *Attempt, secrets []workflow.Variable) ([]string, error) {
	var env workflow.Environment
	marker := workflow.Variable{Name: MarkerVariable, Value: a.ID}
	base := []workflow.Variable{{Name: "PATH", Value: r.Path}, {Name: "HOME", Value: dir}, marker}
	if err := env.Set(slices.Concat(base, a.Env, secrets)...); err != nil {
		return nil, err
	}
	if err := env.Set(marker); err != nil {
		return nil, err
	}
	user := r.User.name()
	if err := env.Default(workflow.Literals("LANG=C.UTF-8", "USER="+user, "LOGNAME="+user)...); err != nil {
		return nil, err
	}
	return env.Pairs(), nil
}

func (r *Runner) execute(ctx context.Context, a *Attempt, w *workspace) Result {
	printed, output, err := os.Pipe()
	if err != nil {
		return Result{Err: fmt.Errorf("starting the command: %w", err)}
	}
	defer printed.Close()
	instance, err := r.Driver.Prepare(&Job{ID: a.ID, Dir: w.dir, Command: a.Command, Env: w.env, Path: r.Path, User: r.User, Output: output})
	_ = output.Close() // nothing was written through this copy
	if err != nil {
		return Result{Err: err}
	}
	log := capture(printed, a.Log, w.secrets)
	result := supervise(ctx, a, instance)
	result.Usage = instance.Stop(result.Runtime)
	result.LogBytes = log.finish()
	return result
}

// supervise starts an instance once that is on record, and waits for its end or its timeout.
func supervise(ctx context.Context, a *Attempt, instance Instance) Result {
	if a.Started != nil {
		if err := a.Started(instance.Handle()); err != nil {
			return Result{Err: err}
		}
	}
	if err := context.Cause(ctx); err != nil {
		return Result{Err: err}
	}
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, a.Timeout, fmt.Errorf("it passed its timeout of %v", a.Timeout))
	defer cancel()
	instance.Start()
	exitCode, err := instance.Wait(ctx)
	return Result{Err: err, ExitCode: exitCode, Runtime: time.Since(began)}
}

// flush puts what an attempt has left on the disk, ahead of any record that vouches for it.
func (r *Runner) flush(a *Attempt, result *Result) error {
	if r.Volatile {
		return nil
	}
	var kept []string
	if result.Err == nil {
		for _, out := range a.Outputs {
			kept = append(kept, out.Stored)
		}
	}
	if result.LogBytes > 0 {
		kept = append(kept, a.Log)
	}
	var err error
	var folders []string
	for _, path := range kept {
		err = errors.Join(err, durable.SyncTree(path))
		folders = append(folders, filepath.Dir(path))
	}
	for _, folder := range slices.Compact(folders) {
		err = errors.Join(err, durable.Sync(folder))
	}
	return err
}
