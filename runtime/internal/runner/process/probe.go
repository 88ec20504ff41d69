package process

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/runner"
)

// probeScript changes a file of a layer, and replaces a folder. Some disks accept the mount
// and then refuse these, for lack of extended attributes.
const probeScript = "#!/bin/sh\ntest -f file && echo >>file && rmdir folder && mkdir folder"

const probeTimeout = time.Minute

// probes remembers where overlays work.
type probes struct {
	mu      sync.Mutex
	results map[probeKey]bool
}

type probeKey struct {
	workDir string
	user    string // empty for this process's own
}

// CanLayer runs a small job with a layer the first time that it is asked. Only a sandbox can have mounts.
func (d *Driver) CanLayer(workDir string, user *runner.User) bool {
	d.trial.Wait()
	if d.Sandbox == nil {
		return false
	}
	key := probeKey{workDir: workDir}
	if user != nil {
		key.user = user.Name
	}
	d.probes.mu.Lock()
	defer d.probes.mu.Unlock()
	if works, known := d.probes.results[key]; known {
		return works
	}
	dir := filepath.Join(workDir, datadir.NewID()) // a name that is cleared after a crash
	defer durable.RemoveAll(dir)
	job, err := makeProbe(dir, user)
	if err != nil {
		return false // not remembered, since a full disk says nothing about overlays
	}
	defer job.Output.Close()
	if d.probes.results == nil {
		d.probes.results = map[probeKey]bool{}
	}
	d.probes.results[key] = d.succeeds(job)
	return d.probes.results[key]
}

func makeProbe(dir string, user *runner.User) (*runner.Job, error) {
	upper := filepath.Join(dir, "upper")
	layer := filepath.Join(dir, "layer")
	folder := filepath.Join(layer, "folder")
	file := filepath.Join(layer, "file")
	err := errors.Join(os.Mkdir(dir, 0o711), os.Chmod(dir, 0o711), os.Mkdir(upper, 0o700), os.MkdirAll(folder, 0o700), writeNew(file, "", user))
	if user != nil {
		for _, path := range []string{upper, layer, folder} {
			err = errors.Join(err, os.Chown(path, int(user.UID), int(user.GID)))
		}
	}
	if err != nil {
		return nil, err
	}
	output, err := os.Create(filepath.Join(dir, "output"))
	if err != nil {
		return nil, err
	}
	return &runner.Job{
		ID: filepath.Base(dir), Dir: upper, Layers: []string{layer}, Command: probeScript,
		Env: []string{"PATH=" + runner.SystemPath}, User: user, Output: output,
	}, nil
}

func (d *Driver) succeeds(job *runner.Job) bool {
	instance, err := d.Prepare(job)
	if err != nil {
		return false
	}
	defer instance.Folder().Close()
	defer instance.Stop(0)
	instance.Start()
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	_, err = instance.Wait(ctx)
	return err == nil
}
