package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// A notice is stored with what it tells of, and tried until it is delivered, since the
// uplink is often down just when things fail.

const (
	hookTimeout = 30 * time.Second
	// hookTries come a second apart at first and ten minutes at last, so they span about a day.
	hookTries = 150
)

// notice returns the change that queues one, if the workflow has an on_failure.
func (g *Gateway) notice(spec *workflow.Workflow, params []string, id string, trouble api.Trouble, text string) store.Change {
	if spec.OnFailure == nil {
		return store.NoChange
	}
	n := &store.Notice{
		Notice: api.Notice{Trouble: trouble, Workflow: spec.Name, ID: id, Text: spec.Name + ": " + text, At: time.Now().UTC()},
		Run:    spec.OnFailure.Run, Webhook: spec.OnFailure.Webhook,
	}
	if n.Run != "" {
		n.Env, n.Secrets = append(variables(spec.Env, spec.Params), params...), spec.Secrets
	}
	return func(tx *store.Tx) error { return tx.AddNotice(n) }
}

func (g *Gateway) noticeLate(s *submission, how string) store.Change {
	return g.notice(s.spec, s.definition.Params, s.ID, api.DeadlineMissed, fmt.Sprintf("workflow %s %s after its deadline of %v", s.ID, how, wire.Duration(s.DeadlineS)))
}

func (g *Gateway) noticeEnd(s *submission, end *api.Workflow, toldLate bool) store.Change {
	switch {
	case end.State == api.Failed:
		return g.notice(s.spec, s.definition.Params, s.ID, api.WorkflowFailed, fmt.Sprintf("workflow %s failed: %s", s.ID, end.Error))
	case end.State == api.Cancelled:
	case end.Error != "":
		return g.notice(s.spec, s.definition.Params, s.ID, api.TasksFailed, fmt.Sprintf("workflow %s went ahead without %s", s.ID, end.Error))
	case end.DeadlineMet != nil && !*end.DeadlineMet && !toldLate:
		return g.noticeLate(s, "ended")
	}
	return store.NoChange
}

// tell delivers notices in order. A hook that fails holds up only its own workflow's.
func (g *Gateway) tell() {
	type trouble struct {
		failures int
		nextAt   time.Time
	}
	for troubles := map[string]*trouble{}; ; {
		waiting, err := g.store.Notices()
		for _, n := range waiting {
			hook := n.Workflow + "\x00" + n.Run + n.Webhook
			if troubles[hook] == nil {
				troubles[hook] = &trouble{}
			}
			t := troubles[hook]
			if time.Now().Before(t.nextAt) {
				continue
			} else if err := g.deliver(&n); g.lifetime.Err() != nil {
				return
			} else if err == nil {
				*t = trouble{}
			} else {
				g.log().Error("on_failure did not get through", "name", n.Workflow, "id", n.ID, "error", err)
				t.failures, t.nextAt = t.failures+1, time.Now().Add(min(time.Second<<min(t.failures, 10), 10*time.Minute))
				if t.failures < hookTries {
					continue
				}
			}
			err = errors.Join(err, g.committed(g.lifetime, func(tx *store.Tx) error { return tx.RemoveNotice(n.Seq) }))
		}
		var again <-chan time.Time
		if len(waiting) > 0 || err != nil {
			again = time.After(time.Second)
		} else {
			clear(troubles)
		}
		select {
		case <-g.lifetime.Done():
			return
		case <-g.noticed:
		case <-again:
		}
	}
}

// hookClient follows no redirect, so that a notice goes only where the workflow says.
var hookClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (g *Gateway) deliver(n *store.Notice) error {
	if n.Run != "" {
		// A workflow's secrets are often on its workers alone.
		secrets := slices.DeleteFunc(slices.Clone(n.Secrets), func(name string) bool { return !g.exec.HasSecret(name) })
		return g.runCommand(g.exec, n.Run, slices.Concat(n.Env, []string{
			"VERGE_WORKFLOW=" + n.Workflow, "VERGE_WORKFLOW_ID=" + n.ID, "VERGE_TROUBLE=" + string(n.Trouble), "VERGE_TEXT=" + n.Text,
		}), secrets, hookTimeout)
	}
	ctx, cancel := context.WithTimeout(g.lifetime, hookTimeout)
	defer cancel()
	body, _ := json.Marshal(n.Notice) // it has a JSON form
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.Webhook, bytes.NewReader(body))
	var response *http.Response
	if err == nil {
		request.Header.Set("Content-Type", "application/json")
		response, err = hookClient.Do(request)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err // a webhook's URL is often its password
	} else if err != nil {
		return err
	}
	if _ = response.Body.Close(); response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the webhook answered with status %d", response.StatusCode)
	}
	return nil
}
