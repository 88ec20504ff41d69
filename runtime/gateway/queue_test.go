package gateway

import (
	"errors"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/dispatch"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

func queued(id string, tasks int) *submission {
	w := &dispatch.Workflow{Workflow: store.Workflow{ID: id}, Spec: &workflow.Workflow{Tasks: make([]workflow.Task, tasks)}}
	return &submission{Workflow: w, done: make(chan struct{})}
}

func newTestQueue(t *testing.T) *queue {
	return &queue{blobs: newBlobs(t), limits: Limits{QueuedWorkflows: 2, QueuedTasks: 10}, byID: map[string]*submission{}}
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRefusal(t *testing.T, what string, err error, kind refusal.Kind) {
	t.Helper()
	refused, isRefusal := errors.AsType[*refusal.Error](err)
	if !isRefusal || refused.Kind != kind {
		t.Errorf("%s: got %#v, want a refusal of kind %d", what, err, kind)
	}
}

func TestTheQueueHoldsToItsLimits(t *testing.T) {
	q, first := newTestQueue(t), queued("a", 6)
	mustSucceed(t, q.reserve(first))
	wantRefusal(t, "the same id", q.reserve(queued("a", 1)), refusal.Conflict)
	wantRefusal(t, "one task too many", q.reserve(queued("b", 5)), refusal.Busy)
	mustSucceed(t, q.reserve(queued("b", 1)))
	wantRefusal(t, "one workflow too many", q.reserve(queued("c", 1)), refusal.Busy)

	q.remove(first)
	select {
	case <-first.done:
	default:
		t.Error("those who wait for a workflow were not told of its end")
	}
	mustSucceed(t, q.reserve(queued("c", 9)))
	workflows, tasks := q.size()
	if workflows != 2 || tasks != 10 || q.get("a") != nil {
		t.Errorf("it holds %d workflows of %d tasks", workflows, tasks)
	}
}

func TestRecoveredWorkflowsPassTheLimitsButCountTowardsThem(t *testing.T) {
	q := newTestQueue(t)
	q.add(queued("a", 11))
	if q.get("a") == nil {
		t.Error("it was not taken in")
	}
	wantRefusal(t, "a new one", q.reserve(queued("b", 1)), refusal.Busy)
}

func TestAClosedQueueTakesNothing(t *testing.T) {
	q := newTestQueue(t)
	q.close()
	if err := q.reserve(queued("a", 1)); !errors.Is(err, store.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func newBlobs(t *testing.T) *blob.Store {
	blobs, err := blob.Open(blob.Config{Dir: t.TempDir(), Volatile: true})
	if err != nil {
		t.Fatal(err)
	}
	return blobs
}
