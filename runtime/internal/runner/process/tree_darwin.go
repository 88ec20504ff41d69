package process

import "golang.org/x/sys/unix"

// macOS has no /proc, so an attempt's tree is its process group.

func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid") // without it, start times still tell processes apart
	return id
}

func startTicks(p *unix.KinfoProc) uint64 { return uint64(p.Proc.P_starttime.Nano()) }

func identify(pid int) identity {
	p := identity{PID: pid, BootID: bootID()}
	if info, err := unix.SysctlKinfoProc("kern.proc.pid", pid); err == nil {
		p.StartTicks = startTicks(info)
	}
	return p
}

func findTree(leader identity, _ string, _ []identity) (tree []identity) {
	const zombie = 5
	group, _ := unix.SysctlKinfoProcSlice("kern.proc.pgrp", leader.PID)
	for i := range group {
		p := identity{int(group[i].Proc.P_pid), startTicks(&group[i]), leader.BootID}
		if p.PID == leader.PID && p != leader {
			return nil // the id has been reused
		}
		if group[i].Proc.P_stat != zombie {
			tree = append(tree, p)
		}
	}
	return tree
}
