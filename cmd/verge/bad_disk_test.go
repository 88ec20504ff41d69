//go:build system

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/verge-runtime/verge/runtime/api"
)

// joinOnDisk starts an agent whose data folder is on a small file system, at the path NAME.disk.
func (s *site) joinOnDisk(name, size string) *worker {
	w := s.worker(name, "--label", "pool=agents")
	disk := s.path(name + ".disk") // which tasks can enter, so that their folders are on it too
	w.data = filepath.Join(disk, "data")
	w.args = append(w.args, "--data", w.data)
	noError(s.T, os.Mkdir(disk, 0o755))
	noError(s.T, syscall.Mount("tmpfs", disk, "tmpfs", 0, "mode=777,nr_inodes=1000,size="+size))
	s.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	w.start()
	s.becomes(name, api.Awake)
	return w
}

var diskFaults = map[string]struct{ cause, cure string }{
	"full":          {"! cat /dev/zero > %s/filler", "rm %s/filler"},
	"out of inodes": {"cd %s; ! seq -f filler%%g 1000 | xargs touch", "rm %s/filler*"},
	"read-only":     {"mount -o remount,ro %s", "mount -o remount,rw %s"},
}

func TestAnAgentWithABadDiskLosesItsWorkToAnotherAndComesBack(t *testing.T) {
	for fault, commands := range diskFaults {
		t.Run(fault, func(t *testing.T) {
			s := newSite(t, "--agents", freeAddresses(1)[0])
			sick, disk := s.joinOnDisk("sick", "16m"), s.path("sick.disk")
			running := s.submit(`tasks: [{name: t, where: {labels: {pool: agents}}, outputs: [f],
  run: 'echo x > $SHARED/began; until [ -e $SHARED/go ]; do sleep 0.01; done; head -c 900000 /dev/zero > f'}]`)
			s.appears("began")
			s.joinOnDisk("well", "16m")
			shell(t, fmt.Sprintf(commands.cause, disk))
			s.write("go", "")
			contains(t, s.ends(running, "succeeded: t succeeded 2").Tasks[0].Earlier[0].Error, "a disk of its node was "+fault)
			contains(t, s.cli("nodes"), "awake, unhealthy", "its disk is "+fault)
			contains(t, s.http("GET", "/metrics", ""), `verge_node_unhealthy{cause="disk",node="sick"} 1`, `verge_node_up{node="sick"} 0`)

			pinned := s.submit("tasks: [{name: t, where: {node: sick}, repeatable: false, run: touch f}]")
			contains(t, s.cli("status", pinned), "sick is unhealthy: its disk is "+fault)
			shell(t, fmt.Sprintf(commands.cure, disk))
			s.ends(pinned, "succeeded: t succeeded 1")

			// It is noticed while the node is idle too, and by an agent that has restarted.
			shell(t, fmt.Sprintf(commands.cause, disk))
			eventually(t, "it is unhealthy", func() bool { return s.node("sick").DiskFault == fault })
			kill(sick.Cmd)
			s.becomes("sick", api.Offline)
			sick.start()
			s.becomes("sick", api.Awake)
			contains(t, s.node("sick").Unhealthy, fault)
			shell(t, fmt.Sprintf(commands.cure, disk))
			s.ends(s.submit("tasks: [{name: t, where: {node: sick}, run: touch f, outputs: [f]}]"), "succeeded: t succeeded 1")
		})
	}
}

func TestATaskThatFillsEveryDiskFailsAndSparesTheSite(t *testing.T) {
	s := newSite(t, "--agents", freeAddresses(1)[0])
	s.joinOnDisk("a", "16m")
	s.joinOnDisk("b", "32m")
	s.joinOnDisk("c", "16m")
	run := func(fields string) api.Workflow {
		return s.wait(s.submit("tasks: [{name: t, where: {labels: {pool: agents}}, " + fields + "}]"))
	}
	fits := run("run: head -c 24000000 /dev/zero > f").Tasks[0]
	if fits.State != api.Succeeded || fits.Node != "b" || fits.Attempts > 2 {
		t.Errorf("one that fits on b alone: %+v", fits)
	}
	endless := run("run: cat /dev/zero > f").Tasks[0]
	if endless.State != api.Failed || endless.Node != "b" || endless.Attempts > 2 {
		t.Errorf("one that fits nowhere: %+v", endless)
	}

	outside := run("retries: 5, run: cat /dev/zero > $SHARED/$VERGE_NODE.disk/f")
	contains(t, outline(outside)+outside.Error, "t failed 1", "outside its own folder")
	if count := strings.Count(s.cli("nodes"), "unhealthy"); count != 1 {
		t.Errorf("it has left %d nodes unhealthy", count)
	}
}

func TestAnInputWaitsForRoomThatSomethingElseHasTaken(t *testing.T) {
	s := newSite(t, "--agents", freeAddresses(1)[0])
	s.joinOnDisk("a", "12m")
	filler := s.path("a.disk/filler")
	shell(t, "head -c 11000000 /dev/zero > "+filler)
	submit := func(bytes int) string {
		return s.submit(fmt.Sprintf(`tasks: [{name: make, where: {node: big}, run: head -c %d /dev/urandom > f, outputs: [f]},
  {name: use, after: make, inputs: [f], where: {node: a}, run: test -s f}]`, bytes))
	}
	s.joinOnDisk("big", "64m")
	id := submit(5_000_000)
	eventually(t, "it waits", func() bool { return strings.Contains(s.cli("status", id), "a is short of disk space") })
	noError(t, os.Remove(filler))
	contains(t, outline(s.wait(id)), "use succeeded 1")
	contains(t, outline(s.wait(submit(13_000_000))), "use failed 1")
}

func TestAnAgentStartsOnAReadOnlyDiskWithNoFolderForAttempts(t *testing.T) {
	s := newSite(t, "--agents", freeAddresses(1)[0])
	sick, disk := s.joinOnDisk("sick", "16m"), s.path("sick.disk")
	kill(sick.Cmd)
	s.becomes("sick", api.Offline)
	noError(t, os.Remove(filepath.Join(sick.data, "work")))
	shell(t, "mount -o remount,ro "+disk)
	sick.start()
	s.becomes("sick", api.Awake)
	contains(t, s.node("sick").Unhealthy, "read-only")
	shell(t, "mount -o remount,rw "+disk)
	s.ends(s.submit("tasks: [{name: t, where: {node: sick}, run: touch f, outputs: [f]}]"), "succeeded: t succeeded 1")
}

func TestATaskIsNotChargedForALostFolderForAttempts(t *testing.T) {
	s := newSite(t, "--agents", freeAddresses(1)[0])
	w := s.joinOnDisk("a", "16m")
	noError(t, os.Remove(filepath.Join(w.data, "work")))
	contains(t, outline(s.wait(s.submit("tasks: [{name: t, where: {node: a}, run: touch f}]"))), "t succeeded")
}

func TestDoctorFindsAReadOnlyFolderForAttempts(t *testing.T) {
	data := t.TempDir()
	work := filepath.Join(data, "work")
	noError(t, os.Mkdir(work, 0o711))
	noError(t, syscall.Mount("tmpfs", work, "tmpfs", syscall.MS_RDONLY, ""))
	t.Cleanup(func() { _ = syscall.Unmount(work, syscall.MNT_DETACH) })
	_, err := checkDisk(data)
	contains(t, fmt.Sprint(err), "its disk is read-only", work)
}

func TestAScriptWithCRLFIsNamedAndMarksNoNode(t *testing.T) {
	s := newSite(t, "--agents", freeAddresses(1)[0])
	s.joinOnDisk("a", "16m")
	for _, line := range []string{"#!/bin/sh", "#!/usr/bin/env sh"} {
		failed := s.wait(s.submit(`tasks: [{name: make, outputs: [crlf.sh], run: 'printf "` + line + `\r\ntrue\r\n" > crlf.sh; chmod +x crlf.sh'},
  {name: use, after: make, inputs: [crlf.sh], where: {node: a}, run: ./crlf.sh}]`))
		contains(t, failed.Error, "./crlf.sh has Windows (CRLF) line ends")
		if unhealthy := s.node("a").Unhealthy; unhealthy != "" {
			t.Errorf("its node says: %s", unhealthy)
		}
	}
}
