package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/script"
)

// maxInlineBytes is well below the kernel's limit on one argument.
const maxInlineBytes = 64 << 10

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
func (d *Driver) arguments(job *runner.Job) ([]string, error) {
	s := script.Prepare(job.Command)
	if !s.Chosen {
		bash, err := FindBash(job.Path + ":" + runner.SystemPath)
		if err != nil {
			return nil, err
		}
		if len(s.Text) <= maxInlineBytes {
			return []string{bash, "-c", gate + s.Text, script.Bash}, nil
		}
		s.Interpreter = []string{bash}
	}
	// The script is in the attempt's folder, since that is where Python then looks for modules.
	file := filepath.Join(job.Dir, runner.ScriptFile)
	if err := writeNew(file, s.Text, job.User); err != nil {
		return nil, fmt.Errorf("writing its script: %w", err)
	}
	return slices.Concat([]string{"/bin/sh", "-c", gate + `exec "$@"`, "sh"}, s.Interpreter, []string{file}), nil
}

func writeNew(path, text string, owner *runner.User) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, giveTo(owner, f), f.Close())
}
