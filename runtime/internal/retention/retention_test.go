package retention

import (
	"bytes"
	"context"
	"database/sql"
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
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/retention/evict"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

const mb = 1 << 20

// rig keeps workflows for a week, on an uptime that the test sets and a disk whose size it chooses.
// Sweeps happen only when the test or a request asks for one.
type rig struct {
	*testing.T
	*Sweeper
	config    Config
	dir       string
	diskBytes int64
	uptimeS   atomic.Int64
	ids       []string
	removed   []string
	log       bytes.Buffer
}

func newRig(t *testing.T, limitBytes int64) *rig {
	r := &rig{T: t, dir: t.TempDir(), diskBytes: 1 << 40}
	log := slog.New(slog.NewTextHandler(&r.log, nil))
	db := must(store.Open(filepath.Join(r.dir, "db"), true, log))
	t.Cleanup(func() { db.Close() })
	r.config = Config{
		Store: db, Blobs: must(blob.Open(blob.Config{Dir: r.dir + "/disk", Volatile: true, Log: log})),
		Dir: r.dir + "/disk/files", AsideDir: r.dir + "/aside", MaxAge: 7 * 24 * time.Hour, MaxBytes: limitBytes, Log: log,
		UptimeS: func() float64 { return float64(r.uptimeS.Load()) },
		Space:   r.space, RecentSpace: r.space,
		IsBusy: func() bool { return false }, DropCaches: func() {},
		Unpublish: func(_, entry string) { r.removed = append(r.removed, entry) },
		Removed: func(what api.Part, why api.RemovalReason, _ int64) {
			r.removed = append(r.removed, fmt.Sprint(what, " for ", why))
		},
	}
	r.open()
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) space() (datadir.Space, error) {
	return datadir.Space{DiskBytes: r.diskBytes, FreeBytes: r.diskBytes - datadir.DiskBytes(r.dir+"/disk"), ReserveBytes: mb}, nil
}

func (r *rig) open() {
	s := must(Open(r.config))
	r.Sweeper = s
	s.noteCounted()
	go func() {
		for {
			select {
			case request := <-s.requests:
				s.serve(context.Background(), request)
			case <-r.Context().Done():
				return
			}
		}
	}()
}

func (r *rig) write(change store.Change) { must(0, r.config.Store.Try(change)) }

// file stores content that nothing holds.
func (r *rig) file(content string, size int) []tree.Entry {
	hold := r.config.Blobs.Hold()
	defer hold.Release()
	b := must(hold.Put(strings.NewReader(content + strings.Repeat(".", size-len(content)))))
	return []tree.Entry{{Name: "f", Ref: tree.Ref{Kind: tree.File, Blob: b}}}
}

// add stores a workflow with a log, a second later than the last.
func (r *rig) add(id string, state api.State, kept store.Kept) {
	uptimeS := float64(r.uptimeS.Add(1))
	r.ids = append(r.ids, id)
	must(0, os.MkdirAll(filepath.Join(r.config.Dir, id), 0o700))
	must(0, os.WriteFile(filepath.Join(r.config.Dir, id, "log.0.1"), []byte("log"), 0o600))
	w := &store.Workflow{ID: id, Name: "w", State: state, RequestHash: []byte{}, EndedAt: time.Now()}
	r.write(func(tx *store.Tx) error { return tx.AddWorkflow(w, store.Definition{Text: []byte("text")}, nil) })
	if state.Ended() {
		r.write(func(tx *store.Tx) error { return tx.EndWorkflow(w, uptimeS, blockBytes) })
		r.write(func(tx *store.Tx) error { return tx.SaveKept(w.Seq, kept) })
		r.Ended(store.Retained{Ended: store.Ended{Seq: w.Seq, ID: id}, State: state, Kept: kept, LogBytes: blockBytes}, 0)
	}
}

func (r *rig) addResult(id string, size int) {
	r.add(id, api.Succeeded, store.Kept{Results: r.file(id, size)})
}

func (r *rig) fetch(id string) { r.Fetched(must(r.config.Store.Workflows.ByID(id))) }

func (r *rig) sweepNow() {
	r.expire(r.Context())
	r.sweep(r.Context(), evict.Demand{})
}

// wantResults also checks that each record tells the truth about its files.
func (r *rig) wantResults(want string) {
	r.Helper()
	var left []string
	for _, id := range r.ids {
		w, err := r.config.Store.Workflows.ByID(id)
		_, logErr := os.Stat(filepath.Join(r.config.Dir, id, "log.0.1"))
		if hasLog := err == nil && !strings.Contains(fmt.Sprint(w.Removed), "logs"); hasLog != (logErr == nil) {
			r.Errorf("the record of %s is wrong about its log", id)
		}
		if err != nil {
			continue
		}
		for _, e := range must(r.config.Store.Kept(w.Seq)).Results {
			must(0, r.config.Blobs.Verify(e.Ref))
			left = append(left, id)
		}
	}
	if got := strings.Join(left, " "); got != want {
		r.Errorf("%q have their results; want %q", got, want)
	}
}

func (r *rig) wantBlobs(want int) {
	r.Helper()
	if got := len(must(os.ReadDir(r.dir + "/disk/blobs"))); got != want {
		r.Errorf("%d blobs are stored; want %d", got, want)
	}
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("%q lacks %q", fmt.Sprint(got), part)
		}
	}
}

func TestOnlyEndedWorkflowsGoForTheirAge(t *testing.T) {
	r := newRig(t, 1<<30)
	r.add("running", api.Running, store.Kept{})
	for i := range 2*batchSize + 1 {
		r.addResult(fmt.Sprint(i), 10)
	}
	r.uptimeS.Add(50)
	r.addResult("young", 10)
	r.uptimeS.Add(int64(r.config.MaxAge.Seconds()))
	r.sweepNow()
	r.wantResults("young")
	r.uptimeS.Add(1)
	r.sweepNow()
	r.wantResults("")
	r.wantBlobs(0)
	if must(r.config.Store.Workflows.ByID("running")) == nil || r.removed != nil {
		t.Errorf("these count as early: %q", r.removed)
	}
}

func TestARefusalLeavesOutTheHugeResultThatDoesNotCount(t *testing.T) {
	r := newRig(t, 5*mb/2)
	r.addResult("huge", 8*mb)
	r.uptimeS.Add(3600)
	for _, id := range []string{"a", "b", "c"} {
		r.addResult(id, mb)
	}
	r.sweepNow()
	wantText(t, r.Admit(), "3 workflows, 3.0 MiB", "verge fetch a ", "24h0m")
	r.fetch("a")
	must(0, r.Admit())
}

func TestWorkIsRefusedUntilResultsAreFetchedOrComeOfAge(t *testing.T) {
	r := newRig(t, 5*mb/2)
	for _, id := range []string{"a", "b", "c"} {
		must(0, r.Admit())
		r.addResult(id, mb)
	}
	wantText(t, r.Admit(), "--retain-size is 2.5 MiB", "3 workflows", "verge fetch a", "24h0m")
	wantText(t, r.Refusal(), "verge fetch a")
	r.wantResults("a b c")

	r.fetch("b")
	r.open() // the record knows it
	r.sweepNow()
	must(0, r.Admit())
	r.wantResults("a c")
	wantText(t, must(r.config.Store.Workflows.ByID("b")).Removed, "results retain_size")
	wantText(t, r.removed, "results for retain_size")
	wantText(t, &r.log, `"removed early" id=b name=w what=results reason=retain_size`)

	r.addResult("d", mb)
	wantText(t, r.Admit(), "verge fetch a")
	r.uptimeS.Add(evict.GraceS - 3)
	must(0, r.Admit())
	r.wantResults("c d")
	r.wantBlobs(2)
	wantText(t, &r.log, `level=WARN msg="removed early" id=a`)
}

func TestASiteThatNeverFetchesGoesOnForEver(t *testing.T) {
	for _, onSmallDisk := range []bool{false, true} {
		r := newRig(t, 4*mb)
		if onSmallDisk {
			r = newRig(t, 1<<30)
			r.diskBytes = 5 * mb
		}
		for i := range 60 {
			r.uptimeS.Add(evict.GraceS / 8)
			if err := r.Admit(); err != nil {
				t.Fatalf("run %d: %v", i, err)
			}
			r.addResult(fmt.Sprint(i), mb/4)
			r.tidy(t.Context())
			if used := datadir.DiskBytes(r.dir + "/disk"); used > 4*mb+mb/4 {
				t.Fatalf("run %d: %d bytes are in use", i, used)
			}
		}
	}
}

func TestTheDiskIsFreedOfPublishedEntriesToo(t *testing.T) {
	r := newRig(t, 1<<30)
	for _, id := range []string{"a", "b", "c"} {
		r.addResult(id, mb)
		r.fetch(id)
		p := &store.Publication{Folder: "f", Entry: "time_" + id, Content: r.file(id, mb)[0].Ref, Bytes: mb, UntilUptimeS: 1e9}
		r.write(func(tx *store.Tx) error { return tx.AddPublication(p) })
	}
	r.diskBytes = 27 * mb / 4
	wantText(t, r.MakeRoom(10*mb), "disk is full")
	r.wantResults("a b c")
	must(0, r.MakeRoom(mb))
	r.wantResults("b c")
	r.wantBlobs(2)
	wantText(t, r.removed, "time_a", "published for disk_space")
}

func TestRefusingAgainCostsNoSweep(t *testing.T) {
	r := newRig(t, 1<<30)
	r.diskBytes = 3 * mb
	r.addResult("a", 2*mb)
	wantText(t, r.Admit(), "disk is full", "verge fetch a")
	sweptAtS := r.current().last.atS
	r.uptimeS.Add(1)
	wantText(t, r.Admit(), "disk is full")
	if r.current().last.atS != sweptAtS {
		t.Error("it has swept again")
	}
	r.fetch("a")
	must(0, r.Admit())
}

func TestAHundredFailuresHoldOneModel(t *testing.T) {
	r := newRig(t, 3*mb)
	model := r.file("model", mb)
	for i := range 100 {
		r.add(fmt.Sprint(i), api.Failed, store.Kept{Own: model})
		if retained, _ := r.Bytes(); retained > 2*mb {
			t.Fatalf("they seem to keep %d bytes", retained)
		}
	}
	r.sweepNow()
	r.wantBlobs(1)
	if r.removed != nil {
		t.Errorf("it has removed %q", r.removed)
	}
}

func TestAWorkflowThatIsBeingRetriedStays(t *testing.T) {
	r := newRig(t, mb)
	r.add("held", api.Failed, store.Kept{Results: r.file("held", 2*mb)})
	release := r.Hold("held")
	r.uptimeS.Add(1e9)
	r.sweepNow()
	r.wantResults("held")
	release()
	r.sweepNow()
	r.wantResults("")
}

func TestARecordThatCannotBeReadStopsTheSweep(t *testing.T) {
	for _, damage := range []string{
		"UPDATE kept SET own = 'verge entries 1' || char(10) || 'rubbish'",
		"INSERT INTO published VALUES ('f', 'e', 0, 0, 0, 'rubbish')",
		"INSERT INTO schedules (name, folder, text, params, files) VALUES ('s', '', x'', '[]', 'rubbish')",
		"DROP TABLE kept",
	} {
		r := newRig(t, 1)
		r.addResult("a", 10)
		r.fetch("a")
		r.file("named by the rubbish", 100)
		db := must(sql.Open("sqlite", filepath.Join(r.dir, "db")))
		must(db.Exec(damage))
		db.Close()
		r.sweepNow()
		r.wantBlobs(2)
		wantText(t, &r.log, "cannot make room")
	}
}

func TestTheFilesOfADamagedFolderAreSetAsideOnce(t *testing.T) {
	r := newRig(t, 1<<30)
	files := r.file("intact", 100)
	folder, _, _ := tree.NewFolder(files) // its listing is not stored
	r.add("a", api.Succeeded, store.Kept{Results: []tree.Entry{{Name: "out", Ref: folder}}})
	r.sweepNow()
	must(os.Stat(filepath.Join(r.config.AsideDir, files[0].Ref.Hash.String())))
	r.file("garbage", 100)
	r.open()
	r.sweepNow()
	r.wantBlobs(0)
	if aside := must(os.ReadDir(r.config.AsideDir)); len(aside) != 2 {
		t.Errorf("it has set aside %v", aside)
	}
}

func TestWhatIsTooLargeForADamagedFolderIsNotSetAside(t *testing.T) {
	r := newRig(t, 1<<30)
	files := r.file("x", 2)
	inner, listing, _ := tree.NewFolder(files)
	r.file(string(listing), len(listing))
	outer, _, _ := tree.NewFolder([]tree.Entry{{Name: "inner", Ref: inner}}) // its listing is not stored
	r.add("a", api.Succeeded, store.Kept{Results: []tree.Entry{{Name: "out", Ref: outer}}})
	r.file("an intermediate\n", 1000)
	r.sweepNow()
	r.wantBlobs(0)
	aside := must(filepath.Glob(r.config.AsideDir + "/*"))
	wantText(t, aside, files[0].Ref.Hash.String(), inner.Hash.String(), outer.Hash.String()+".unlisted")
	if len(aside) != 3 {
		t.Errorf("it has set aside %v", aside)
	}
}

func TestHoldersOfOneWorkflowTakeTurns(t *testing.T) {
	r := newRig(t, 1)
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
	r := newRig(t, 1)
	for i := range keptFailures + 1 {
		r.add(fmt.Sprint(i), api.Failed, store.Kept{})
	}
	r.add("fine", api.Succeeded, store.Kept{})
	for range 2 {
		if r.MayBeRetried("0") || !r.MayBeRetried("1") || r.MayBeRetried("fine") {
			t.Errorf("it keeps %q", r.failed)
		}
		r.open()
	}
	r.Ended(store.Retained{Ended: store.Ended{ID: "1"}, State: api.Succeeded}, 0)
	if r.MayBeRetried("1") {
		t.Error("it keeps one whose retry has succeeded")
	}
}
