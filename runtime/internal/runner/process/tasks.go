package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
	// Private lists what tasks must not read besides the data folder, such as the secrets' folder. Empty paths are left out.
	Private []string
	// IsService also hides the user's other data folders from these tasks, and this one from theirs.
	IsService   bool
	NoSandbox   bool
	SampleEvery time.Duration
}

// ForTasks returns a driver with this machine's limits, and a sandbox that it has tried. It must be closed.
func ForTasks(c TaskConfig) (*Driver, error) {
	d := &Driver{SampleEvery: c.SampleEvery, Limits: claimLimits().forUser(c.User)}
	private := c.privatePaths()
	neighbours := c.joinNeighbours()
	if c.NoSandbox {
		return d, nil
	}
	d.Sandbox = &Sandbox{Hidden: func() []string { return private }}
	if neighbours != nil {
		private = append(private, resolve(neighbours.Dir))
		d.Sandbox.Hidden = func() []string { return slices.Concat(private, neighbours.Roots()) }
	}
	if err := d.TrySandbox(c.Dir.Work, c.User); err != nil {
		return nil, fmt.Errorf("%w: %w; with --no-sandbox they run without one, and can read whatever their user can", ErrNoSandbox, err)
	}
	return d, nil
}

func (c *TaskConfig) privatePaths() []string {
	paths := []string{c.Dir.Root}
	for _, path := range append([]string{c.Dir.State(), c.Dir.Secrets()}, c.Private...) { // the first two may be links
		if path == "" {
			continue
		}
		path = resolve(path)
		if !strings.HasPrefix(path, c.Dir.Root+"/") {
			paths = append(paths, path)
		}
	}
	return paths
}

// joinNeighbours returns nil if tasks have a user of their own, whom permissions keep out, or if the user has no home to keep a list in.
func (c *TaskConfig) joinNeighbours() *datadir.Neighbours {
	cache, err := os.UserCacheDir()
	if !c.IsService || c.User != nil || err != nil {
		return nil
	}
	neighbours := &datadir.Neighbours{Dir: filepath.Join(cache, "verge", "data-folders")}
	if neighbours.Add(c.Dir.Root) != nil {
		return nil
	}
	return neighbours
}

// resolve makes a path absolute, and follows its links if it exists.
func resolve(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return path
}
