package shim

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"unsafe"
)

// member is a process below the shim.
type member struct {
	pid, parent, group int
	isRunning          bool // or waiting for a disk
	ticks              int  // of processor time
}

// members lists them. In a sandbox, /proc has no others.
func members() (found []member) {
	childrenOf := map[int][]member{}
	entries, _ := os.ReadDir("/proc") // without it, the process group is all that can be reached
	for _, entry := range entries {
		m, isProcess := readMember(entry.Name())
		if isProcess {
			childrenOf[m.parent] = append(childrenOf[m.parent], m)
		}
	}
	found = childrenOf[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, childrenOf[found[i].pid]...)
	}
	return found
}

func readMember(name string) (m member, isProcess bool) {
	// The places in /proc/PID/stat, after the command's name.
	const state, parent, group, userTicks, systemTicks = 0, 1, 2, 11, 12
	pid, err := strconv.Atoi(name)
	if err != nil {
		return m, false
	}
	data, _ := os.ReadFile("/proc/" + name + "/stat") // it may have gone
	text := string(data)
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) <= systemTicks {
		return m, false
	}
	number := func(place int) int {
		n, _ := strconv.Atoi(fields[place]) // the kernel wrote it
		return n
	}
	isRunning := fields[state] == "R" || fields[state] == "D"
	return member{pid, number(parent), number(group), isRunning, number(userTicks) + number(systemTicks)}, true
}

// hasAllItsInput reports whether it reads a pipe that has no writer left, and so should end by itself.
func (m *member) hasAllItsInput() bool {
	input := "/proc/" + strconv.Itoa(m.pid) + "/fd/0"
	target, _ := os.Readlink(input) // it may have gone
	if !strings.HasPrefix(target, "pipe:") {
		return false
	}
	pipe, err := syscall.Open(input, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(pipe)
	return isHungUp(pipe)
}

func isHungUp(fd int) bool {
	const hungUp = 0x10
	request := struct {
		fd            int32
		wanted, found int16
	}{fd: int32(fd)}
	var atOnce syscall.Timespec
	_, _, errno := syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&request)), 1, uintptr(unsafe.Pointer(&atOnce)), 0, 0, 0)
	return errno == 0 && request.found&hungUp != 0
}
