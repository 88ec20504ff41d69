package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/script"
)

const (
	posixShell = "/bin/sh"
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
		if filepath.IsAbs(bash) && isExecutable(bash) {
			return bash, nil
		}
	}
	return "", ErrNoBash
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// bash remembers only what it has found, so that bash can be installed without a restart.
func (d *Driver) bash(searchPath string) (string, error) {
	if found, ok := d.bashes.Load(searchPath); ok {
		return found.(string), nil
	}
	found, err := FindBash(searchPath + ":" + runner.SystemPath)
	if err != nil {
		return "", err
	}
	d.bashes.Store(searchPath, found)
	return found, nil
}

// arguments returns a program and its arguments, which wait at the gate and then run a job's command.
// With root before it, a path leads to the file that the job would see there.
func (d *Driver) arguments(job *runner.Job, root string) ([]string, error) {
	if text, ok := forPOSIXShell(job, root); ok {
		return []string{posixShell, "-c", gate + text, "sh"}, nil
	}
	s := script.Prepare(job.Command)
	if !s.Chosen {
		bash, err := d.bash(job.Path)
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
	if err := writeNew(root+file, s.Text, job.User); err != nil {
		return nil, fmt.Errorf("writing its script: %w", err)
	}
	return slices.Concat([]string{posixShell, "-c", gate + `exec "$@"`, "sh"}, s.Interpreter, []string{file}), nil
}

// hasSmallShell reports whether /bin/sh is one that starts sooner than bash. It is often bash itself.
var hasSmallShell = sync.OnceValue(func() bool {
	path, _ := filepath.EvalSymlinks(posixShell)
	return slices.Contains([]string{"dash", "busybox"}, filepath.Base(path))
})

// forPOSIXShell returns a job's command for /bin/sh, if that would do just what bash would.
func forPOSIXShell(job *runner.Job, root string) (text string, ok bool) {
	if !hasSmallShell() || len(job.Command) > maxInlineBytes {
		return "", false
	}
	plain, ok := script.AsPlain(job.Command, job.Env)
	if !ok || len(plain.Text) > maxInlineBytes {
		return "", false
	}
	for i, name := range plain.Programs {
		if name == "" {
			continue
		}
		path := findProgram(job, root, name)
		mayBeRewritten := i > 0 && strings.HasPrefix(path, job.Dir+"/")
		if path == "" || mayBeRewritten || !kernelRuns(root+path) {
			return "", false
		}
	}
	return plain.Text, true
}

// findProgram returns the file that a job's shell would run for a name, or "".
func findProgram(job *runner.Job, root, name string) string {
	dirs := []string{""}
	if !strings.Contains(name, "/") {
		dirs = filepath.SplitList(valueOf(job.Env, "PATH"))
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if !filepath.IsAbs(path) {
			path = filepath.Join(job.Dir, path)
		}
		if isExecutable(root + path) {
			return path
		}
	}
	return ""
}

func valueOf(env []string, name string) string {
	for _, pair := range env {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

// kernelRuns reports whether a file is a binary or has a #! line. A shell reads any other as
// a script in its own language.
func kernelRuns(path string) bool {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO put in its place must not block
	if err != nil {
		return false
	}
	defer f.Close()
	var magic [4]byte
	if _, err := f.ReadAt(magic[:], 0); err != nil {
		return false
	}
	return string(magic[:]) == "\x7fELF" || string(magic[:2]) == "#!"
}

func writeNew(path, text string, owner *runner.User) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, giveTo(owner, f), f.Close())
}
