package shim

import (
	"strconv"
	"strings"
	"syscall"
)

// ioCounters is the shim's /proc/self/io, which includes all that it has reaped. It is -1 on a kernel without one.
type ioCounters int

// The places in IO that the shim's own reading adds to.
const (
	readChars = 0
	readCalls = 2
)

// openOwn returns -1 for a file of the shim's in /proc that it cannot open.
func openOwn(name string, mode int) int {
	fd, _ := syscall.Open("/proc/self/"+name, mode|syscall.O_CLOEXEC, 0)
	return fd
}

// read returns the counters as they are once it has read them.
func (fd ioCounters) read() (counts IO) {
	counts, length := fd.parse()
	counts[readChars] += int64(length)
	counts[readCalls]++
	return counts
}

// since returns what a command has added.
func (fd ioCounters) since(before IO) IO {
	before[readCalls]++ // by which the shim learned that the command had started
	counts, _ := fd.parse()
	for i := range counts {
		counts[i] = max(0, counts[i]-before[i])
	}
	return counts
}

func (fd ioCounters) parse() (counts IO, length int) {
	var buffer [256]byte
	length, _ = syscall.Pread(int(fd), buffer[:], 0)
	rest := string(buffer[:max(length, 0)])
	for i := range counts {
		var value string
		_, rest, _ = strings.Cut(rest, ": ")
		value, rest, _ = strings.Cut(rest, "\n")
		counts[i], _ = strconv.ParseInt(value, 10, 64) // 0 if there is none
	}
	return counts, length
}

// memoryCounters is the shim's /proc/self/statm.
type memoryCounters int

// couldExplain reports whether a command's peak may be the shim's own, which the command had until its exec.
func (fd memoryCounters) couldExplain(peakBytes int64) bool {
	const marginBytes = 2 << 20
	var buffer [128]byte
	length, _ := syscall.Pread(int(fd), buffer[:], 0)
	_, rest, _ := strings.Cut(string(buffer[:max(length, 0)]), " ")
	resident, _, _ := strings.Cut(rest, " ")
	pages, err := strconv.ParseInt(resident, 10, 64)
	return err != nil || peakBytes <= pages*int64(syscall.Getpagesize())+marginBytes
}
