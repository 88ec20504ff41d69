package main

import (
	"database/sql"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/client"
)

var kills = flag.Int("kills", 6, "how often TestKillsLoseAndRepeatNothing kills the gateway")

func (r *rig) database() *sql.DB {
	db := must(sql.Open("sqlite", filepath.Join(r.data, "state/verge.db")))
	db.SetMaxIdleConns(0)
	r.Cleanup(func() { db.Close() })
	return db
}

func TestARestartTakesUpWhatWasInterrupted(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(sig.String(), func(t *testing.T) {
			r := wide(t, "--policy", "eft")
			// The second attempt fails if the first one's processes still hold their lock.
			id := r.submit(`tasks:
- {name: done, run: echo x >> $SHARED/runs; echo kept > f, outputs: [f]}
- name: cut
  after: done
  run: |
    if [ $VERGE_ATTEMPT = 1 ]; then ` + holding("$SHARED/cut") + `; sleep 100 & wait; fi
    flock -n $SHARED/cut grep kept f
- {name: once, repeatable: false, run: echo x >> $SHARED/once; sleep 100}
- {name: child, after: once, run: "true"}`)
			r.appears("cut", "once")
			r.stop(sig)
			w := r.start().ends(id, "failed: done succeeded 1, cut succeeded 2, once failed 1, child skipped 0")
			contains(t, w.Tasks[2].Error, "not repeatable")
			if runs := readFile(r.path("runs")) + readFile(r.path("once")); runs != "xx" {
				t.Errorf("done and once ran as %q", runs)
			}
		})
	}
}

func TestWorkIsHeldWhenTheClusterNoLongerFitsIt(t *testing.T) {
	r := wide(t, "--policy", "eft")
	const pinned = "tasks: [{name: a, where: {node: n}, run: 'test -e $SHARED/go || sleep 100'}]"
	kept, dropped := r.submit(pinned), r.submit(pinned)
	r.stop(syscall.SIGTERM)
	right := r.flags
	r.flags = nil
	contains(t, r.start().cli("status", kept), "held until")
	contains(t, r.cli("cancel", dropped), "cancelled")
	r.stop(syscall.SIGTERM)
	r.flags = right
	r.write("go", "")
	contains(t, r.start().wait(kept).State, "succeeded")
}

func TestANewerDatabaseIsLeftUntouched(t *testing.T) {
	r := serve(t, "--policy", "eft")
	r.stop(syscall.SIGTERM)
	must(r.database().Exec("PRAGMA user_version = 99"))
	_, err := try("serve", "--data", r.data, "--listen", "127.0.0.1:0")
	contains(t, err, "version 99, newer than")
}

func TestKillsLoseAndRepeatNothing(t *testing.T) {
	r := wide(t)
	const note = `echo $VERGE_WORKFLOW_ID $VERGE_TASK $VERGE_ATTEMPT >> $SHARED/runs; `
	const load = `tasks:
- {name: a, run: '` + note + `echo $VERGE_ATTEMPT > a', outputs: [a]}
- {name: b, after: a, run: '` + note + `sleep 0.02; cp a b', outputs: [b]}
- {name: c, after: a, run: '` + note + `cp a c', outputs: [c]}
- {name: d, after: [b, c], run: '` + note + `cmp b c'}`
	var acknowledged []string
	committed := map[string]int{} // the attempt at which each task was first on disk as finished
	rng := rand.New(rand.NewPCG(1, 1))
	for kill := range *kills {
		var submitting sync.WaitGroup
		var stop atomic.Bool
		submitting.Go(func() {
			for n := 0; n < 25 && !stop.Load(); n++ {
				if id, err := r.Submit(t.Context(), r.submission(load)); err == nil {
					acknowledged = append(acknowledged, id)
				}
				time.Sleep(8 * time.Millisecond)
			}
		})
		time.Sleep(time.Duration(20+rng.IntN(250)) * time.Millisecond)
		r.stop(syscall.SIGKILL)
		stop.Store(true)
		submitting.Wait()
		if kill%5 == 4 { // and once more, while it starts
			r.launch()
			time.Sleep(time.Duration(rng.IntN(60)) * time.Millisecond)
			r.stop(syscall.SIGKILL)
		}
		r.noteCommitted(committed)
		r.start()
	}

	repeats := 0
	for _, id := range acknowledged {
		w := r.wait(id)
		if w.State != api.Succeeded {
			t.Errorf("%s: %+v", outline(w), w)
		}
		for _, task := range w.Tasks {
			repeats += task.Attempts - 1
		}
	}
	runs := map[string]bool{}
	for run := range strings.Lines(readFile(r.path("runs"))) {
		fields := strings.Fields(run)
		last, finished := committed[fields[0]+" "+fields[1]]
		if run = strings.Join(fields, " "); runs[run] || finished && must(strconv.Atoi(fields[2])) > last {
			t.Errorf("attempt %q ran twice, or after attempt %d had been committed", run, last)
		}
		runs[run] = true
	}
	t.Logf("%d kills: %d workflows acknowledged, %d finishes committed before a kill, %d interrupted attempts", *kills, len(acknowledged), len(committed), repeats)
	if len(acknowledged) == 0 {
		t.Error("there was no load")
	}
	if log := r.log(); strings.Contains(log, "may have been lost") || strings.Contains(log, "damaged") {
		t.Error("a kill has been taken for damage")
	}
}

// noteCommitted reads a copy of the database, so that the gateway itself meets it as the kill left it.
func (r *rig) noteCommitted(committed map[string]int) {
	path := r.path("copy.db")
	os.Remove(path + "-shm")
	for _, suffix := range []string{"", "-wal"} {
		data, _ := os.ReadFile(filepath.Join(r.data, "state/verge.db"+suffix))
		r.write("copy.db"+suffix, string(data))
	}
	db := must(sql.Open("sqlite", path))
	defer db.Close()
	rows := must(db.Query(`SELECT workflows.id || ' ' || (status ->> 'name'), status ->> 'attempts' FROM tasks JOIN workflows ON tasks.id >> 20 = seq
		WHERE status ->> 'state' = 'succeeded'`))
	defer rows.Close()
	for rows.Next() {
		var task string
		var attempt int
		if err := rows.Scan(&task, &attempt); err != nil {
			r.Fatal(err)
		}
		if _, known := committed[task]; !known {
			committed[task] = attempt
		}
	}
	if err := rows.Err(); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) stored(id string) bool {
	_, err := r.Status(r.Context(), id)
	return err == nil
}

const megabyte = "tasks: [{name: a, run: head -c 1000000 /dev/zero > f, outputs: [f]}]"

func TestRetentionRemovesOnlyEndedWork(t *testing.T) {
	r := wide(t, "--policy", "eft", "--retain-size", "2.5MB")
	unfinished := r.submit("tasks: [{name: a, run: head -c 3000000 /dev/zero > f, outputs: [f]}, {name: b, after: a, run: 'test -e $SHARED/go || sleep 100; test -s f'}]")
	var ids []string
	for range 4 {
		ids = append(ids, r.wait(r.submit(randomMegabyte)).ID)
		must(r.fetch(ids[len(ids)-1]))
	}
	hasResults := func(id string) bool { return !strings.Contains(r.cli("status", id), "results were removed") }
	eventually(t, "the two oldest lose their results", func() bool { return !hasResults(ids[0]) && !hasResults(ids[1]) })

	// The clock jumps a year.
	r.stop(syscall.SIGTERM)
	must(r.database().Exec("UPDATE workflows SET submitted_us = submitted_us - ?1, ended_us = max(ended_us - ?1, 0)", (365 * 24 * time.Hour).Microseconds()))
	r.start().wait(r.submit(noOp))
	if !hasResults(ids[2]) || !slices.Equal(must(client.Extract(must(r.Outputs(t.Context(), ids[3])), r.path("out"))), []string{r.path("out/f")}) {
		t.Error("recent results went with the jump")
	}

	r.stop(syscall.SIGTERM)
	r.flags = append(r.flags, "--retain", "1s")
	r.start()
	eventually(t, "only unfinished work is left", func() bool { return len(must(r.List(t.Context(), 50)).Workflows) == 1 })
	if left := must(os.ReadDir(filepath.Join(r.data, "state/files"))); len(left) > 1 || len(left) == 1 && left[0].Name() != unfinished {
		t.Errorf("the folders left are %v", left)
	}
	r.stop(syscall.SIGTERM)
	r.write("go", "")
	contains(t, r.start().wait(unfinished).State, "succeeded")
}

func TestNothingIsWrittenWhileIdle(t *testing.T) {
	r := serve(t, "--retain", "20s") // so that retention looks several times
	r.wait(r.submit(megabyte))
	snapshot := func() (files string) {
		_ = filepath.WalkDir(r.data, func(path string, d fs.DirEntry, _ error) error {
			// Readers take their locks in the -shm file, which is shared memory and is never flushed.
			if info := must(d.Info()); !strings.HasSuffix(path, "-shm") {
				files += fmt.Sprintln(path, info.Size(), info.ModTime())
			}
			return nil
		})
		return files
	}
	before := snapshot()
	time.Sleep(6 * time.Second)
	r.cli("status")
	if r.metric("verge_queue_workflows"); snapshot() != before {
		t.Errorf("before:\n%safter:\n%s", before, snapshot())
	}
}
