package process

import "golang.org/x/sys/unix"

func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid") // without it, start times still tell processes apart
	return id
}

// startTicks returns 0 if the process has ended.
func startTicks(pid int) uint64 {
	const zombie = 5
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || info.Proc.P_stat == zombie {
		return 0
	}
	return uint64(info.Proc.P_starttime.Nano())
}
