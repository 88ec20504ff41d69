package gateway

import (
	"context"
	"fmt"
	"slices"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/notify"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

func (g *Gateway) noticeLate(s *submission, how string) store.Change {
	return notify.Notice(s.Spec, s.definition.Params, s.ID, api.DeadlineMissed, fmt.Sprintf("workflow %s %s after its deadline of %v", s.ID, how, wire.Duration(s.DeadlineS)))
}

func (g *Gateway) noticeEnd(s *submission, end *api.Workflow, toldLate bool) store.Change {
	switch {
	case end.State == api.Failed:
		return notify.Notice(s.Spec, s.definition.Params, s.ID, api.WorkflowFailed, fmt.Sprintf("workflow %s failed: %s", s.ID, end.Error))
	case end.State == api.Cancelled:
	case end.Error != "":
		return notify.Notice(s.Spec, s.definition.Params, s.ID, api.TasksFailed, fmt.Sprintf("workflow %s went ahead without %s", s.ID, end.Error))
	case end.DeadlineMet != nil && !*end.DeadlineMet && !toldLate:
		return g.noticeLate(s, "ended")
	}
	return store.NoChange
}

// runHook leaves out the secrets that the gateway lacks, as a workflow's are often on its workers alone.
func (g *Gateway) runHook(_ context.Context, script string, env []workflow.Variable, secrets []string) error {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(name string) bool { return !g.exec.HasSecret(name) })
	return g.runCommand(g.exec, script, env, secrets, notify.Timeout)
}
