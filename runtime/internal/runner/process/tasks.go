package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/runner"
)

// ErrNoSandbox is wrapped by ForTasks on a machine that offers none.
var ErrNoSandbox = errors.New("tasks cannot be given a sandbox")

// TaskConfig sets up the driver of a gateway's or an agent's tasks.
type TaskConfig struct {
	Dir  *datadir.Dir
	User *runner.User
	// SecretsDir is empty for the one in the data folder.
	SecretsDir string
	// Private lists further files that tasks must not read. Empty paths are left out.
	Private     []string
	NoSandbox   bool
	SampleEvery time.Duration
}

// ForTasks returns a driver with this machine's limits, and a sandbox that it has tried. It must be closed.
func ForTasks(c TaskConfig) (*Driver, error) {
	d := &Driver{SampleEvery: c.SampleEvery, Limits: claimLimits().forUser(c.User)}
	private := c.findPrivate() // which also has other sandboxes hide it
	if c.NoSandbox {
		return d, nil
	}
	d.Sandbox = &Sandbox{Hidden: private.paths}
	trialDir := c.Dir.Work
	if _, err := os.Stat(trialDir); err != nil { // the disk is read-only or full, so the node starts unhealthy
		trialDir = c.Dir.State()
	}
	if err := d.TrySandbox(trialDir, c.User); err != nil {
		return nil, fmt.Errorf("%w: %w; with --no-sandbox they run without one, and can read whatever their user can", ErrNoSandbox, err)
	}
	return d, nil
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
