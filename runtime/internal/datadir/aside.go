package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/verge-runtime/verge/internal/durable"
)

// SetAsideIn returns the folder, within a state folder, of what Verge cannot account for. Only the operator empties it.
func SetAsideIn(stateDir string) string { return filepath.Join(stateDir, "set-aside") }

// Aside is one occasion's folder there. It is made when it is first needed, and named by the time and a cause.
type Aside struct {
	StateDir, Cause string
	Path            string // empty until it has been made
}

// Place returns the path that a name is to have, once the folders above that exist.
func (a *Aside) Place(name string) (string, error) {
	if a.Path == "" {
		if err := a.makeFolder(); err != nil {
			return "", fmt.Errorf("making a folder in %s: %w", SetAsideIn(a.StateDir), err)
		}
	}
	path := filepath.Join(a.Path, name)
	return path, os.MkdirAll(filepath.Dir(path), 0o700)
}

func (a *Aside) makeFolder() error {
	parent := SetAsideIn(a.StateDir)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	// The clock may show the same time again.
	path, err := os.MkdirTemp(parent, time.Now().UTC().Format("2006-01-02T15-04-05Z")+"_"+a.Cause+"_")
	if err != nil {
		return err
	}
	a.Path = path
	return errors.Join(durable.Sync(parent), durable.Sync(a.StateDir))
}

// Move puts a file or a folder there under a name, if it exists.
func (a *Aside) Move(path, name string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	to, err := a.Place(name)
	if err != nil {
		return err
	}
	if err := os.Rename(path, to); err != nil {
		return err
	}
	return errors.Join(durable.Sync(filepath.Dir(to)), durable.Sync(a.Path), durable.Sync(filepath.Dir(path)))
}

// InUse reports whether a gateway or an agent has a data folder open.
func InUse(root string) bool {
	lock, err := os.Open(filepath.Join(StateIn(root), "lock"))
	if err != nil {
		return errors.Is(err, fs.ErrPermission) // it may be
	}
	defer lock.Close()
	return errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}
