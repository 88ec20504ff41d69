package dispatch

import (
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

func (r *rig) wantFailure(w *Workflow, cause string) {
	r.Helper()
	r.wantSent()
	if !slices.Equal(r.ends, []control.State{control.Failed}) || !strings.Contains(w.Failures(), cause) {
		r.Errorf("it ended as %v, with %q", r.ends, w.Failures())
	}
}

func TestAMisreadWorkflowRunsNothingAndSaysWhy(t *testing.T) {
	r := newRig(t)
	w := r.parse(onPi)
	w.Spec.Misread = "w:3: a comma ends the value"
	r.do(func() { r.d.Submit(w) })
	r.wantFailure(w, w.Spec.Misread)
}

func TestWhatAnEarlierReleaseRanWithoutItsNegationIsNoSuccess(t *testing.T) {
	for _, state := range []api.State{api.Running, api.Succeeded} {
		old := newRig(t)
		old.submit(onPi)
		old.beginOnPi()
		old.disk[0].State = state

		r := newRig(t)
		w := r.parse(onPi)
		w.Spec.Tasks[0].Restored, w.Tasks = true, old.disk
		r.do(func() { r.d.Resume(w, nil) })
		r.wantFailure(w, "without a part of its command")
	}
}

func TestARestoredCommandOutlivesARestart(t *testing.T) {
	old := newRig(t)
	w := old.parse(onPi)
	w.Spec.Tasks[0].Restored = true
	old.do(func() { old.d.Submit(w) })
	key := old.beginOnPi()

	r := newRig(t)
	w = r.parse(onPi)
	w.Spec.Tasks[0].Restored, w.Tasks = true, old.disk
	r.do(func() { r.d.Resume(w, nil) })
	r.respond("pi", key, wire.Response{})
	r.wantTask(api.Succeeded, 1)
}
