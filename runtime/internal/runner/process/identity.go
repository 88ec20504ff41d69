package process

import (
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/verge-runtime/verge/runtime/internal/runner"
)

// identity tells one process from every other. Ids are reused, so that takes the boot
// and the start time too. An attempt's handle is that of its shim, or else of its shell.
type identity struct {
	PID        int    `json:"pid"`
	StartTicks uint64 `json:"start_ticks"`
	BootID     string `json:"boot_id"`
	IsShim     bool   `json:"shim,omitzero"`
	// Shell is the command of a shim that has no sandbox, and so does not take that with it if it is killed.
	Shell *identity `json:"shell,omitzero"`
}

func identify(pid int) identity {
	return identity{PID: pid, StartTicks: startTicks(pid), BootID: bootID()}
}

func (p identity) handle() runner.Handle {
	text, _ := json.Marshal(p) // numbers and a UUID cannot fail
	return runner.Handle(text)
}

// awaitEnd gives up after a while, as a process that waits for a dead disk never ends.
func (p identity) awaitEnd() {
	deadline := time.Now().Add(stopGrace)
	for startTicks(p.PID) == p.StartTicks && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}

// killGroup kills the process group that it leads. An id is not used again
// while a group has it, so a group whose leader has gone is still the same.
func (p *identity) killGroup() {
	if p == nil || p.PID <= 1 || p.StartTicks == 0 {
		return
	}
	ticks := startTicks(p.PID)
	if ticks == p.StartTicks || ticks == 0 && !p.IsShim {
		_ = syscall.Kill(-p.PID, syscall.SIGKILL) // it fails if they have gone
		p.awaitEnd()
	}
}

// Recover kills an attempt's processes, and returns when they are gone.
func (d *Driver) Recover(handle runner.Handle) {
	var p identity
	if json.Unmarshal([]byte(handle), &p) != nil || p.BootID != bootID() {
		return // it names no process of this boot
	}
	if p.IsShim && p.StartTicks != 0 {
		p.awaitEnd() // it has seen its driver go, and is killing them
	}
	p.killGroup()
	p.Shell.killGroup()
}
