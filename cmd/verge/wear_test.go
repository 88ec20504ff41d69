//go:build system

package main

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/verge-runtime/verge/runtime/api"
)

func writtenBytes(process *exec.Cmd) int64 {
	return int64(must(must(procfs.NewProc(process.Process.Pid)).IO()).WriteBytes)
}

// The kernel's count includes that of children which have ended, and so the tasks' own writes.
func TestWearIsThatOfTheNewFileAlone(t *testing.T) {
	s := newSite(t, "--agents", freeAddresses(1)[0])
	a := s.join("a")
	shell(t, "cd "+s.shared+`; mkdir job; cd job; head -c 100000000 /dev/urandom > model
		for package in $(seq 100); do mkdir -p env/lib/$package; head -c 300000 /dev/urandom | split -b 10000 - env/lib/$package/; done
		mkdir env/bin; ln -s /bin/sh env/bin/interpreter`)
	for _, c := range []struct{ node, files string }{{"a", "job/model, job/env, job/clip"}, {"local", "job/model, job/env, job/clip"}, {"a", "job"}} {
		path := s.write("w.yaml", `files: [`+c.files+`]
tasks: [{name: t, where: {node: `+c.node+`}, run: job/env/bin/interpreter -c 'cd job; cat model clip env/lib/*/* | wc -c' > size, outputs: [size]}]`)
		for run := range 3 {
			shell(t, "head -c 500000 /dev/urandom > "+s.path("job/clip")+"; sync -f "+s.data)
			gateway, agent, sent := writtenBytes(s.process), writtenBytes(a.Cmd), a.traffic()
			id := strings.TrimSpace(s.cli("submit", path))
			s.ends(id, "succeeded: t succeeded 1")
			contains(t, s.output(id, "size"), "130500000")
			gateway, agent, sent = writtenBytes(s.process)-gateway, writtenBytes(a.Cmd)-agent, a.traffic()-sent
			t.Logf("run %d on %s: the gateway wrote %d bytes and the agent %d; %d crossed", run+1, c.node, gateway, agent, sent)
			if run > 0 && (gateway > 2e6 || agent > 2e6 || sent > 600e3) {
				t.Error("that is over the budget")
			}
		}
	}
}

func TestAnAgentOnASmallDiskKeepsWorkingThroughReboots(t *testing.T) {
	s := newSite(t, "--agents", freeAddresses(1)[0])
	a := s.worker("a")
	a.data = s.path("disk") // which tasks can enter, so that their folders are on it too
	a.args = append(a.args, "--data", a.data)
	noError(t, os.Mkdir(a.data, 0o755))
	noError(t, syscall.Mount("tmpfs", a.data, "tmpfs", 0, "size=48m,mode=755"))
	t.Cleanup(func() { _ = syscall.Unmount(a.data, syscall.MNT_DETACH) })
	a.start()
	s.becomes("a", api.Awake)
	// Each run brings the agent 4 MB for its cache, and has it write 8 MB.
	path := s.write("w.yaml", `files: [clip]
tasks:
  - {name: a, where: {node: a}, run: head -c 4000000 /dev/urandom > half, outputs: [half]}
  - {name: b, where: {node: a}, after: a, run: tac half > whole; cksum < clip, outputs: [whole]}`)
	for run := range 60 {
		shell(t, "head -c 4000000 /dev/urandom > "+s.path("clip"))
		id := strings.TrimSpace(s.cli("submit", path))
		if run%8 == 7 {
			kill(a.Cmd)
			a.start()
		}
		if w := s.wait(id); w.State != api.Succeeded {
			t.Fatalf("run %d: %+v", run, w)
		}
	}

	// The cache gives way to a large output. What can never fit says why.
	onAgent := func(files, command string) api.Workflow {
		return s.wait(strings.TrimSpace(s.cli("submit", s.write("w.yaml", "files: ["+files+"]\ntasks: [{name: t, where: {node: a}, run: "+command+"}]"))))
	}
	contains(t, onAgent("", "head -c 40000000 /dev/zero > f").State, "succeeded")
	contains(t, onAgent("", "head -c 60000000 /dev/zero > f").Error, "disk of its node was full")
	shell(t, "head -c 60000000 /dev/zero > "+s.path("clip"))
	contains(t, onAgent("clip", "ls").Error, "bytes free")
}
