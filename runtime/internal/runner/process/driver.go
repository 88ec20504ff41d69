// Package process is the runner's driver for plain processes. Each attempt is a shell in a
// session of its own, which is sampled while it runs and ended with all its descendants.
package process

import (
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/verge-runtime/verge/runtime/internal/runner"
)

// Driver runs commands as processes of this machine. Its zero value is ready for use.
type Driver struct {
	// SampleEvery is the interval of each attempt's series. With 0 they hold only its totals.
	SampleEvery time.Duration

	monitor monitor
	probes  probes
	bashes  sync.Map // the path of bash, by the PATH on which it was found
}

// identity tells one process from every other. Ids are reused, so that takes the boot
// and the start time too. A shell's identity is its attempt's handle.
type identity struct {
	PID        int    `json:"pid"`
	StartTicks uint64 `json:"start_ticks"`
	BootID     string `json:"boot_id"`
}

// Prepare starts a job's shell, and holds it at the gate.
func (d *Driver) Prepare(job *runner.Job) (runner.Instance, error) {
	if len(job.Layers) > 0 {
		return d.prepareLayered(job)
	}
	args, err := d.arguments(job, "")
	if err != nil {
		return nil, err
	}
	s, err := d.spawn(job, &launch{program: args[0], args: args, dir: job.Dir, env: job.Env, system: runAs(job.User)})
	if err != nil {
		return nil, fmt.Errorf("starting the command: %w", err)
	}
	return s, nil
}

// Recover kills an attempt's processes, and returns when they are gone.
func (d *Driver) Recover(handle runner.Handle, attemptID string) {
	var leader identity
	if err := json.Unmarshal([]byte(handle), &leader); err != nil {
		return // it names no process
	}
	if leader.PID > 0 && leader.BootID == bootID() {
		killTree(leader, markerOf(attemptID), nil)
	}
}

// markerOf returns the entry of the environment that finds an attempt's processes once they have left its session.
func markerOf(attemptID string) string { return runner.MarkerVariable + "=" + attemptID }
