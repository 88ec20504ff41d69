package gateway

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// begin hands a workflow to the scheduler, and sets the times at which it is late and expires.
func (g *Gateway) begin(now, submittedAt float64, s *submission) {
	s.expiresS = s.Spec.ExpiresAfterS(s.ScheduledAt)
	if s.expiresAt = submittedAt + s.expiresS; !s.RetriedAt.IsZero() {
		s.expiresS = s.Spec.ExpiresAfterS(time.Time{})
		s.expiresAt = now - secondsSince(s.RetriedAt) + s.expiresS
	}
	if s.toldLate = !s.RetriedAt.IsZero(); s.Spec.OnFailure != nil && s.DeadlineS > 0 && !s.toldLate {
		g.setTimer(s, submittedAt+s.DeadlineS-now, func(float64) {
			if s.toldLate = true; !s.Cancelling {
				g.store.Record(g.noticeLate(s, "is still unfinished"), func(error) { g.notifier.Wake() })
			}
		})
	}
	g.resumeOne(now, submittedAt, s)
}

// setTimer has something done under the gateway's lock, unless the workflow has ended by then.
func (g *Gateway) setTimer(s *submission, afterS float64, do func(now float64)) {
	s.timers = append(s.timers, time.AfterFunc(wire.Duration(afterS), func() {
		g.event(func(now float64) {
			if !s.ending && !g.draining {
				do(now)
			}
		})
	}))
}

func (s *submission) stopTimers() {
	for _, t := range s.timers {
		t.Stop()
	}
}

// parked deals with a task that no node can take now. It reports whether the task has failed for that.
func (g *Gateway) parked(now float64, s *submission, t *sched.Task) bool {
	// Just after a start, nodes that are well have yet to be heard.
	if left := max(s.expiresAt, min(firstSilenceS, g.leaseS())) - now; left > 0 {
		if !s.expiring {
			s.expiring = true
			g.setTimer(s, left+0.001, func(now float64) {
				for i := range s.run.Tasks {
					g.expire(now, s, &s.run.Tasks[i])
				}
			})
		}
		return false
	}
	return g.expire(now, s, t)
}

func (g *Gateway) expire(now float64, s *submission, t *sched.Task) bool {
	if !t.Parked() {
		return false
	}
	status := &s.tasks[t.Index]
	status.State, status.Error = api.Failed, fmt.Sprintf("its workflow expired after %v while %s", wire.Duration(s.expiresS), g.obstacle(t))
	g.log().Warn("task expired", "id", s.ID, "task", status.Name, "error", status.Error)
	g.sched.Abandon(now, t)
	g.save(s, t.Index, nil)
	return true
}

// obstacle says why a task is parked.
func (g *Gateway) obstacle(t *sched.Task) string {
	const named = 3
	var reasons []string
	for _, n := range g.nodes {
		if t.Spec.Fits(n.Node, t.Workflow.Spec.Priority) {
			reasons = append(reasons, n.Name+" is "+g.whyNot(t, n))
		}
	}
	if len(reasons) == 0 {
		return "it is held until the cluster has a node that it fits"
	} else if len(reasons) > named {
		reasons = append(reasons[:named], fmt.Sprintf("and %d more", len(reasons)-named))
	}
	return "no node that it fits can take it (" + strings.Join(reasons, "; ") + ")"
}

// holdUp says why a workflow has a task that cannot be placed, if it has.
func (g *Gateway) holdUp(id string) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if s := g.submissions[id]; s != nil && s.run != nil {
		if i := slices.IndexFunc(s.run.Tasks, func(t sched.Task) bool { return t.Parked() }); i >= 0 {
			return fmt.Sprintf("task %q waits: %s", s.tasks[i].Name, g.obstacle(&s.run.Tasks[i]))
		}
	}
	return ""
}
