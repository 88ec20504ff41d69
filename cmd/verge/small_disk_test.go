//go:build system

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/verge-runtime/verge/runtime/api"
)

const smallDiskBytes = 48 << 20

// onSmallDisks runs a test on each kind of file system, with a gateway that has not been started.
func onSmallDisks(t *testing.T, test func(*testing.T, *rig)) {
	for kind, mount := range map[string]string{
		"tmpfs": "mount -t tmpfs -o size=48m,mode=755 tmpfs %[1]s",
		"ext4":  "truncate -s 48M %[1]s.img && mkfs.ext4 -q %[1]s.img && mount -o loop %[1]s.img %[1]s",
	} {
		t.Run(kind, func(t *testing.T) {
			r := newRig(t)
			disk := r.path("disk")
			must(0, os.Mkdir(disk, 0o755))
			shell(t, fmt.Sprintf(mount, disk))
			defer func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) }()
			r.data = filepath.Join(disk, "data")
			test(t, r)
		})
	}
}

func writing(bytes int) string {
	return fmt.Sprintf("tasks: [{name: a, run: 'seq 3000; head -c %d /dev/urandom > f', outputs: [f]}]", bytes)
}

func TestASmallFullDiskTakesTenTimesItsSizeThroughReboots(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, r *rig) {
		rng := rand.New(rand.NewPCG(1, 2))
		r.start()
		for run, total := 0, 0; total < 10*smallDiskBytes; run++ {
			bytes := 1000 + rng.IntN(6<<20)
			text := writing(bytes)
			switch run % 4 {
			case 1:
				text = "publish: out\n" + text
			case 2:
				text = strings.TrimSuffix(text, "]") + ", {name: b, after: a, inputs: [f], run: cp f g, outputs: [g]}]"
			}
			if run%20 == 10 { // each leaves its compiled form on the disk
				r.cli("policy", "use", "--force", []string{"eft", "thrift"}[run/20%2])
			}
			id := r.submit(text)
			if rng.IntN(6) == 0 {
				r.stop(syscall.SIGKILL)
				r.start()
			}
			if w := r.wait(id); w.State != api.Succeeded {
				t.Fatalf("run %d, of %d bytes: %+v", run, bytes, w)
			}
			if run%4 != 1 && must(r.fetch(id)) < int64(bytes) {
				t.Fatalf("run %d has lost its result", run)
			}
			total += bytes
		}
	})
}

func TestAFullDiskOfUnfetchedResultsHoldsWorkBackAndLosesNone(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, r *rig) {
		r.start()
		var ids []string
		for range 3 {
			ids = append(ids, r.wait(r.submit(writing(3<<20))).ID)
		}
		gated := strings.Replace(writing(3<<20), "seq 3000", "until [ -e $SHARED/go ]; do sleep 0.01; done", 1)
		for range 17 {
			ids = append(ids, r.submit(gated))
		}
		r.write("go", "")
		eventually(t, "tasks wait", func() bool { return strings.Contains(r.cli("status", ids[len(ids)-1]), "wait for room") })
		contains(t, r.http("POST", "/v1/workflows", noOp), "507 ", "disk is full", "verge fetch "+ids[0])
		for len(ids) > 0 {
			eventually(t, "another has ended", func() bool {
				for i, id := range ids {
					if must(r.Status(t.Context(), id)).State.Ended() {
						ids[0], ids[i] = ids[i], ids[0]
						return true
					}
				}
				return false
			})
			if must(r.fetch(ids[0])) < 3<<20 {
				t.Fatalf("it has no result: %+v", r.wait(ids[0]))
			}
			ids = ids[1:]
		}
	})
}

func TestATaskThatMeetsAFullDiskOfFetchedResultsRunsAgain(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, r *rig) {
		r.start()
		for range 40 {
			must(r.fetch(r.wait(r.submit(writing(1 << 20))).ID))
		}
		large := r.wait(r.submit("tasks: [{name: a, run: fallocate -l 24M f, outputs: [f]}]"))
		contains(t, outline(large), "succeeded: a succeeded 2")
		contains(t, r.wait(r.submit(writing(60<<20))).State, "failed")
		if must(r.fetch(large.ID)) < 24<<20 {
			t.Error("a task that could never fit has cost a result")
		}
	})
}

func TestAFullDiskOfRecordsEmptiesAgain(t *testing.T) {
	onSmallDisks(t, func(t *testing.T, r *rig) {
		r.start()
		gated := "tasks: [{name: a, run: 'until [ -e $SHARED/go ]; do sleep 0.01; done'}]\n#" + strings.Repeat("x", 500_000)
		var ids []string
		for {
			id, err := r.Submit(t.Context(), r.submission(gated))
			if err != nil {
				contains(t, err, "disk is full")
				break
			}
			ids = append(ids, id)
		}
		r.write("go", "")
		eventually(t, "they have ended", func() bool { return r.metric("verge_queue_workflows") == 0 })
		contains(t, r.wait(ids[len(ids)-1]).State, "succeeded")
		contains(t, r.wait(r.submit(writing(10<<20))).State, "succeeded")
		r.stop(syscall.SIGKILL)
		contains(t, r.start().wait(r.submit(noOp)).State, "succeeded")
		if strings.Contains(r.log(), "damage") {
			t.Error("a database that has shrunk is taken for damaged")
		}
	})
}
