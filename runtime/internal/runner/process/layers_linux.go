package process

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/runner/process/mounter"
)

const (
	// overlaySuffix names an overlay's work folder after the attempt's. Package datadir knows it too.
	overlaySuffix = ".overlay"
	// mounterTimeout keeps a mounter that hangs from holding up its attempt for ever.
	mounterTimeout = time.Minute
)

// layered is a shell that begins as a mounter, and whose folder is an overlay.
type layered struct {
	*shell
	folder   *os.Root
	workDir  string
	requests *os.File // to the mounter
	replies  *os.File // from it
}

func (d *Driver) prepareLayered(job *runner.Job) (runner.Instance, error) {
	l := &layered{workDir: job.Dir + overlaySuffix}
	defer l.closePipes()
	if err := l.mount(d, job); err != nil {
		l.discard()
		return nil, fmt.Errorf("%w: %w", runner.ErrNoLayers, err)
	}
	args, err := d.arguments(job, l.root())
	if err != nil {
		l.discard()
		return nil, err
	}
	if err := l.exec(mounter.Command{Args: args, Env: job.Env}); err != nil {
		l.discard()
		return nil, fmt.Errorf("starting the command: %w", err)
	}
	return l, nil
}

func (l *layered) Folder() *os.Root { return l.folder }

// Stop also removes the overlay's work folder, which only writing needs.
func (l *layered) Stop(runtime time.Duration) workflow.Usage {
	defer durable.RemoveAll(l.workDir)
	return l.shell.Stop(runtime)
}

// root is the path by which this program sees the files as the attempt does.
func (l *layered) root() string { return "/proc/" + strconv.Itoa(l.PID) + "/root" }

// mount starts a mounter, waits for its overlay, and opens that.
func (l *layered) mount(d *Driver, job *runner.Job) error {
	if len(job.Layers) > runner.MaxLayers {
		return fmt.Errorf("there are %d, and at most %d are allowed", len(job.Layers), runner.MaxLayers)
	}
	if err := os.Mkdir(l.workDir, 0o700); err != nil {
		return err
	}
	if err := l.startMounter(d, job); err != nil {
		return fmt.Errorf("making a mount namespace: %w", err)
	}
	var first [1]byte
	if _, err := l.replies.Read(first[:]); err != nil {
		return fmt.Errorf("waiting for the mount: %w", err)
	}
	if first[0] != mounter.Ready {
		rest, _ := io.ReadAll(l.replies) // it has failed, whatever more it says
		return errors.New(string(first[:]) + string(rest))
	}
	var err error
	l.folder, err = os.OpenRoot(l.root() + job.Dir)
	return err
}

func (l *layered) startMounter(d *Driver, job *runner.Job) error {
	requestReader, requestWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer requestReader.Close()
	l.requests = requestWriter
	replyReader, replyWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer replyWriter.Close()
	l.replies = replyReader
	deadline := time.Now().Add(mounterTimeout)
	if err := cmp.Or(l.requests.SetDeadline(deadline), l.replies.SetDeadline(deadline)); err != nil {
		return err
	}
	plan := planFor(job, l.workDir)
	l.shell, err = d.spawn(job, &launch{
		program: "/proc/self/exe", // which works even once an upgrade has replaced the file
		args:    plan.Arguments(),
		env:     mounterEnvironment(job),
		system:  namespacesFor(plan.Mode),
		files:   []uintptr{requestReader.Fd(), replyWriter.Fd()},
	})
	return err
}

func planFor(job *runner.Job, workDir string) *mounter.Plan {
	plan := &mounter.Plan{UID: os.Geteuid(), GID: os.Getegid(), Dir: job.Dir, WorkDir: workDir, Layers: job.Layers}
	switch {
	case job.User != nil:
		plan.Mode = mounter.SwitchUser
		plan.UID = int(job.User.UID)
		plan.GID = int(job.User.GID)
		for _, group := range job.User.Groups {
			plan.Groups = append(plan.Groups, int(group))
		}
	case plan.UID == 0:
		plan.Mode = mounter.KeepUser
	default:
		plan.Mode = mounter.MapUser
	}
	return plan
}

func namespacesFor(mode mounter.Mode) syscall.SysProcAttr {
	if mode != mounter.MapUser {
		return syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
	}
	// Only ambient capabilities outlast exec. The overlay keeps its mounter's, to copy files up with.
	return syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWNS | unix.CLONE_NEWUSER,
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN},
	}
}

// mounterEnvironment holds little of this program's own, which tasks must not be able to read.
func mounterEnvironment(job *runner.Job) []string {
	env := []string{markerOf(job.ID), "GOMAXPROCS=1"}
	if libraries := os.Getenv("LD_LIBRARY_PATH"); libraries != "" {
		env = append(env, "LD_LIBRARY_PATH="+libraries) // this program may not load without it
	}
	return env
}

// exec turns the mounter into the shell.
func (l *layered) exec(command mounter.Command) error {
	request, err := command.Encode()
	if err != nil {
		return err
	}
	if _, err := l.requests.Write(request); err != nil {
		return err
	}
	if err := l.requests.Close(); err != nil {
		return err
	}
	failure, err := io.ReadAll(l.replies)
	if len(failure) > 0 {
		return errors.New(string(failure))
	}
	return err
}

// closePipes ignores errors, which only say that a pipe was never made or is closed already.
func (l *layered) closePipes() {
	_ = l.requests.Close()
	_ = l.replies.Close()
}

// discard undoes as much as was prepared.
func (l *layered) discard() {
	if l.shell != nil {
		l.shell.Stop(0)
	}
	if l.folder != nil {
		_ = l.folder.Close() // a folder has nothing to flush
	}
	durable.RemoveAll(l.workDir)
}
