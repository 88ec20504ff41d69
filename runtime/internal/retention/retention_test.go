package retention

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// rig keeps workflows for 100 s and 1,000 bytes, on an uptime that the test sets.
type rig struct {
	*testing.T
	*Sweeper
	config  Config
	uptimeS float64
	ids     []string
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t}
	log := slog.New(slog.DiscardHandler)
	db, err := store.Open(filepath.Join(t.TempDir(), "db"), true, log)
	r.check(err)
	t.Cleanup(func() { db.Close() })
	blobs, err := blob.Open(blob.Config{Dir: t.TempDir(), Volatile: true})
	r.check(err)
	r.config = Config{
		Blobs: blobs,
		Store: db, Dir: t.TempDir(), MaxAge: 100 * time.Second, MaxBytes: 1000, Log: log,
		UptimeS: func() float64 { return r.uptimeS },
	}
	r.open()
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open() {
	var err error
	r.Sweeper, err = Open(r.config)
	r.check(err)
}

// add stores a workflow with a folder, a second later than the last.
func (r *rig) add(id string, state api.State, bytes int64) {
	r.uptimeS++
	r.ids = append(r.ids, id)
	r.check(os.Mkdir(filepath.Join(r.config.Dir, id), 0o700))
	w := &store.Workflow{ID: id, State: state, RequestHash: []byte{}}
	r.check(r.config.Store.Try(func(tx *store.Tx) error { return tx.AddWorkflow(w, store.Definition{Text: []byte("text")}, nil) }))
	if state.Ended() {
		r.check(r.config.Store.Try(func(tx *store.Tx) error { return tx.EndWorkflow(w, r.uptimeS, bytes) }))
		r.Ended(id, state, bytes)
	}
}

func (r *rig) hasFolder(id string) bool {
	_, err := os.Stat(filepath.Join(r.config.Dir, id))
	return err == nil
}

func (r *rig) sweepLeaves(want string, wantBytes int64) {
	r.Helper()
	r.check(r.sweep(r.Context()))
	var left []string
	for _, id := range r.ids {
		_, err := r.config.Store.Workflow(id)
		if err == nil {
			left = append(left, id)
		}
		if r.hasFolder(id) != (err == nil) {
			r.Errorf("%s has only one of its folder and its record", id)
		}
	}
	stored, err := r.config.Store.EndedBytes()
	r.check(err)
	if got := strings.Join(left, " "); got != want || r.Bytes() != wantBytes || stored != wantBytes {
		r.Errorf("%q are left with %d bytes, stored as %d; want %q with %d", got, r.Bytes(), stored, want, wantBytes)
	}
}

func TestOnlyEndedWorkflowsGoForTheirAge(t *testing.T) {
	r := newRig(t)
	r.add("running", api.Running, 0)
	for i := range 2*batchSize + 1 {
		r.add(fmt.Sprint(i), api.Succeeded, 1)
	}
	r.uptimeS += 50
	r.add("young", api.Failed, 10)
	r.uptimeS += 100
	r.sweepLeaves("running young", 10)
	r.uptimeS++
	r.sweepLeaves("running", 0)
}

func TestTheOldestGoForTheirSizeButNeverTheLast(t *testing.T) {
	r := newRig(t)
	r.add("a", api.Succeeded, 500)
	r.add("b", api.Succeeded, 500)
	r.sweepLeaves("a b", 1000)
	if len(r.overfull) != 0 {
		t.Error("a sweep is asked for within the limit")
	}
	r.add("c", api.Succeeded, 1)
	if len(r.overfull) != 1 {
		t.Error("no sweep is asked for beyond the limit")
	}
	r.open()
	r.sweepLeaves("b c", 501)
	r.add("huge", api.Succeeded, 5000)
	r.sweepLeaves("huge", 5000)
}

func TestAHeldWorkflowStaysAndNoneGoesInItsPlace(t *testing.T) {
	r := newRig(t)
	r.add("held", api.Failed, 900)
	r.add("b", api.Succeeded, 200)
	r.add("c", api.Succeeded, 200)
	release := r.Hold("held")
	r.sweepLeaves("held b c", 1300)
	r.uptimeS += 1000
	r.sweepLeaves("held", 900)
	release()
	r.sweepLeaves("", 0)
}

func TestHoldersOfOneWorkflowTakeTurns(t *testing.T) {
	r := newRig(t)
	var holders sync.WaitGroup
	var inside atomic.Int32
	for range 20 {
		holders.Go(func() {
			defer r.Hold("w")()
			if inside.Add(1) > 1 {
				t.Error("two hold it at once")
			}
			runtime.Gosched()
			inside.Add(-1)
		})
	}
	holders.Wait()
}

func TestTheLatestFailuresMayBeRetriedAcrossARestart(t *testing.T) {
	r := newRig(t)
	for i := range keptFailures + 1 {
		r.add(fmt.Sprint(i), api.Failed, 0)
	}
	r.add("fine", api.Succeeded, 0)
	for range 2 {
		if r.MayBeRetried("0") || !r.MayBeRetried("1") || r.MayBeRetried("fine") {
			t.Errorf("it keeps %q", r.failed)
		}
		r.open()
	}
	r.Ended("1", api.Succeeded, 0)
	if r.MayBeRetried("1") {
		t.Error("it keeps one whose retry has succeeded")
	}
}
