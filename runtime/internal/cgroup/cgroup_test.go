package cgroup

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
)

// madeUp returns the groups of a process in /a/b, in a tree of some files.
func madeUp(t *testing.T, version1 bool, files map[string]string) Own {
	mount := t.TempDir()
	for name, text := range files {
		path := filepath.Join(mount, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text+"\n"), 0o644) != nil {
			t.Fatal("could not write", path)
		}
	}
	groups := []procfs.Cgroup{{Path: "/a/b"}}
	if version1 {
		groups = append(groups, procfs.Cgroup{HierarchyID: 1, Controllers: []string{"memory"}, Path: "/a/b"}, procfs.Cgroup{HierarchyID: 2, Controllers: []string{"pids"}, Path: "/a/b"})
	}
	return findIn(mount, groups)
}

func TestTheTightestLimitIsFoundInEitherVersion(t *testing.T) {
	for _, own := range []Own{
		madeUp(t, false, map[string]string{
			"a/b/pids.max": "300", "a/pids.max": "max", "pids.max": "500", "a/b/memory.max": "max",
			"a/memory.max": "1000", "a/memory.current": "900", "a/memory.stat": "anon 600\nactive_file 100\ninactive_file 200",
		}),
		madeUp(t, true, map[string]string{
			"pids/a/pids.max": "300", "memory/a/b/memory.limit_in_bytes": "9223372036854771712", "memory/a/memory.limit_in_bytes": "1000",
			"memory/a/memory.usage_in_bytes": "900", "memory/a/memory.stat": "total_rss 600\ntotal_active_file 100\ntotal_inactive_file 200",
		}),
	} {
		limit := own.MemoryLimit()
		if own.MaxProcesses() != 300 || limit.Bytes != 1000 || limit.AvailableBytes() != 400 {
			t.Errorf("%+v allows %d processes and %d bytes, of which %d are available", own, own.MaxProcesses(), limit.Bytes, limit.AvailableBytes())
		}
	}
	if none := (Own{}); none.MaxProcesses() != 0 || none.MemoryLimit().Bytes != 0 || none.Divide(Limits{}) != nil {
		t.Error("a system with no groups has limits")
	}
}

func TestOnlyAGroupOfOnesOwnIsDivided(t *testing.T) {
	self := strconv.Itoa(os.Getpid())
	shared := madeUp(t, false, map[string]string{"a/b/cgroup.controllers": "memory pids", "a/b/cgroup.procs": "1\n" + self})
	if shared.Divide(Limits{}) != nil {
		t.Error("a group with another process was divided")
	}

	own := madeUp(t, false, map[string]string{"a/b/cgroup.controllers": "cpu pids", "a/b/cgroup.procs": self})
	tasks := own.Divide(Limits{MemoryBytes: 1000, Processes: 80})
	if tasks == nil || tasks.Controllers != (Controllers{Pids: true}) {
		t.Fatalf("got %+v", tasks)
	}
	if _, err := tasks.Add(7, Limits{Processes: 40}); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{"service/cgroup.procs": self, "tasks/pids.max": "80", "tasks/memory.max": "", "tasks/7/pids.max": "40", "tasks/7/cgroup.procs": "7"} {
		if got := strings.Join(own.pids.fields(file), " "); got != want {
			t.Errorf("%s holds %q", file, got)
		}
	}
}
