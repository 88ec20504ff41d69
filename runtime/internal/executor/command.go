package executor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/script"
)

const (
	// scriptFile holds a script that cannot be an argument. It is in the attempt's folder,
	// since that is where Python then looks for modules.
	scriptFile = ".verge-script"
	// maxInlineBytes is well below the kernel's limit on one argument.
	maxInlineBytes = 64 << 10
)

// ErrNoBash is the failure of a script on a machine that lacks bash. Another shell
// would misread some scripts, and hide failures in others.
var ErrNoBash = errors.New("this machine has no bash; install it, or begin the script with #!/bin/sh")

// FindBash looks in the folders of a PATH.
func FindBash(searchPath string) (string, error) {
	for _, dir := range filepath.SplitList(searchPath) {
		bash := filepath.Join(dir, script.Bash)
		info, err := os.Stat(bash)
		if err == nil && filepath.IsAbs(bash) && !info.IsDir() && info.Mode()&0o111 != 0 {
			return bash, nil
		}
	}
	return "", ErrNoBash
}

// arguments returns a program and its arguments, which wait at the gate and then run a command.
func (e *Executor) arguments(dir, command string) ([]string, error) {
	s := script.Prepare(command)
	if !s.Chosen {
		bash, err := FindBash(e.Path + ":" + SystemPath)
		if err != nil {
			return nil, err
		}
		if len(s.Text) <= maxInlineBytes {
			return []string{bash, "-c", gate + s.Text, script.Bash}, nil
		}
		s.Interpreter = []string{bash}
	}
	file := filepath.Join(dir, scriptFile)
	if err := writeNew(file, s.Text); err != nil {
		return nil, fmt.Errorf("writing its script: %w", err)
	}
	return slices.Concat([]string{"/bin/sh", "-c", gate + `exec "$@"`, "sh"}, s.Interpreter, []string{file}), nil
}

func writeNew(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

// environment sets first what an attempt's variables may refer to, and last what they may not.
func (e *Executor) environment(dir string, a *Attempt, secrets []workflow.Variable) ([]string, error) {
	var env workflow.Environment
	marker := workflow.Variable{Name: markerVariable, Value: a.ID}
	user := e.User.name()
	err := env.Set(slices.Concat([]workflow.Variable{{Name: "PATH", Value: e.Path}, {Name: "HOME", Value: dir}, marker}, a.Env, secrets)...)
	if err == nil {
		err = env.Set(marker)
	}
	if err == nil {
		err = env.Default(workflow.Literals("LANG=C.UTF-8", "USER="+user, "LOGNAME="+user)...)
	}
	return env.Pairs(), err
}
