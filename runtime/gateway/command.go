package gateway

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/runner"
)

// runCommand runs one that is not a task. Its error ends with the last that the command printed.
func (g *Gateway) runCommand(e *runner.Runner, command string, env []workflow.Variable, secrets []string, timeout time.Duration) error {
	id := attemptID(datadir.NewID(), 0, 0)
	log := filepath.Join(g.folder.Work, id+"."+datadir.NewID())
	defer os.Remove(log)
	r := e.Run(g.lifetime, &runner.Attempt{
		ID: id, Command: command, Env: env, Secrets: secrets, Timeout: timeout, Log: log,
	})
	if text, _ := os.ReadFile(log); r.Err != nil && len(text) > 0 {
		text = bytes.TrimSpace(text)
		return fmt.Errorf("%w: %.300s", r.Err, text[bytes.LastIndexByte(text, '\n')+1:])
	}
	return r.Err
}
