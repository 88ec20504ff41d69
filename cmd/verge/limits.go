package main

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/verge-runtime/verge/runtime/agent"
)

// The doctor's checks of what is enforced on tasks.

const whenDelegated = "the kernel, in the packaged services and others with Delegate=yes, and otherwise Verge's monitor"

func checkSandbox(s *agent.Survey) (string, error) {
	if s.NoSandbox != nil {
		return "", warnf("there is none: %v; serve and agent need --no-sandbox", s.NoSandbox)
	}
	return "tasks get their own processes and mounts, and cannot see the data folder", nil
}

func checkMemoryLimits(s *agent.Survey) (string, error) {
	if s.Budget.TotalBytes == 0 {
		return "", warnf("nothing enforces them on this system")
	}
	reserve := fmt.Sprintf("tasks are killed to keep %s of %s free", humanize.Bytes(uint64(s.Budget.ReserveBytes())), humanize.Bytes(uint64(s.Budget.TotalBytes)))
	if s.Kernel.Memory {
		return reserve + "; memory_limit is enforced by " + whenDelegated, nil
	}
	return reserve + "; memory_limit is enforced by Verge's monitor, as cgroup v2 has no memory controller here (on a Pi, boot with cgroup_enable=memory)", nil
}

func checkProcessLimits(s *agent.Survey) (string, error) {
	if s.Budget.TotalBytes == 0 {
		return "", warnf("nothing enforces them on this system")
	}
	shares := fmt.Sprintf("tasks may have %d processes and threads, and any one of them %d; ", s.Budget.Processes, s.Budget.Share())
	if s.Kernel.Pids {
		return shares + "that is enforced by " + whenDelegated, nil
	}
	return shares + "that is enforced by RLIMIT_NPROC and Verge's monitor, as cgroup v2 has no pids controller here", nil
}
