package process

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/runner"
)

// Sandboxing says whether tasks get a sandbox.
type Sandboxing int

// The choices.
const (
	SandboxRequired Sandboxing = iota
	SandboxIfPossible
	SandboxOff
)

// TaskConfig sets up the driver of a gateway's or an agent's tasks.
type TaskConfig struct {
	Dir  *datadir.Dir
	User *runner.User
	// SecretsDir is empty for the one in the data folder.
	SecretsDir string
	// Private lists further files that tasks must not read. Empty paths are left out.
	Private     []string
	Sandbox     Sandboxing
	SampleEvery time.Duration
}

// ForTasks returns a driver with this machine's limits, and a sandbox that it has tried. It must be closed.
func ForTasks(c TaskConfig) (*Driver, error) {
	d := &Driver{SampleEvery: c.SampleEvery, Limits: claimLimits().forUser(c.User)}
	private := c.findPrivate() // which also has other sandboxes hide it
	if c.Sandbox == SandboxOff {
		return d, nil
	}
	d.Sandbox = &Sandbox{Hidden: private.paths}
	if c.Sandbox == SandboxIfPossible { // nothing depends on the answer, so the caller need not wait for it
		d.trial.Go(func() {
			if c.trySandbox(d) != nil {
				d.Sandbox = nil
			}
		})
		return d, nil
	}
	if err := c.trySandbox(d); err != nil {
		return nil, fmt.Errorf("tasks cannot be given a sandbox: %w; with --no-sandbox they run without one, and can read whatever their user can", err)
	}
	return d, nil
}

func (c *TaskConfig) trySandbox(d *Driver) error {
	if _, err := os.Stat(c.Dir.Work); err != nil { // the disk is read-only or full, so the node starts unhealthy
		return d.TrySandbox(c.Dir.State(), c.User)
	}
	return d.TrySandbox(c.Dir.Work, c.User)
}

func (c *TaskConfig) findPrivate() *private {
	p := &private{own: estate{Format: estateFormat, DataDir: c.Dir.Root, Secrets: resolve(cmp.Or(c.SecretsDir, c.Dir.Secrets()))}}
	for _, path := range append([]string{c.Dir.State(), c.Dir.Secrets()}, c.Private...) { // the first two may be links
		if path != "" {
			p.own.Others = append(p.own.Others, resolve(path))
		}
	}
	cache, err := os.UserCacheDir()
	if c.User != nil || err != nil { // permissions keep another user out
		return p
	}
	list := filepath.Join(cache, "verge", "data-folders")
	_ = p.own.addTo(list) // a user with no home to write to has no other way to be found
	p.list = resolve(list)
	return p
}
