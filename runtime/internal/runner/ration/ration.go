// Package ration decides how much memory and how many processes a machine's tasks may have, and which
// to kill when they have more. It has no clock and does no I/O.
package ration

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// Budget is what a machine has for its tasks. Processes count each thread, as the kernel does.
type Budget struct {
	TotalBytes int64 // 0 if that is unknown
	Processes  int
}

// ProcessesFor returns how many of a limit are for tasks. The rest are for Verge and the system.
func ProcessesFor(limit int) int {
	return max(limit-max(64, limit/8), limit/2)
}

// Share is the most processes that one task may have, so that it leaves some for the others.
func (b Budget) Share() int { return b.Processes / 2 }

// ReserveBytes is the memory that is kept free.
func (b Budget) ReserveBytes() int64 {
	if b.TotalBytes == 0 {
		return 0
	}
	return min(max(b.TotalBytes/32, 16e6), 256e6)
}

// OOMScoreAdj has the kernel, if it must kill, also choose by how far a process is over its reservation.
// It is never so low that Verge would go before a task.
func (b Budget) OOMScoreAdj(reservedBytes int64) int {
	const most, least = 1000, 300
	if b.TotalBytes == 0 {
		return most
	}
	return max(least, most-int(most*min(reservedBytes, b.TotalBytes)/b.TotalBytes))
}

// Supply is a machine at one moment.
type Supply struct {
	Budget
	AvailableBytes int64
}

// IsShortOfMemory reports whether the reserve has been broken into.
func (s *Supply) IsShortOfMemory() bool { return s.AvailableBytes < s.ReserveBytes() }

// Claim is what a running task has.
type Claim struct {
	HeldBytes, ReservedBytes int64
	LimitBytes               int64 // 0 for none
	Processes                int
	IsEnding                 bool // it has been killed, so what it has is about to be free
}

// Judge returns, for each claim, why its task must be killed, or nil.
func (s *Supply) Judge(claims []Claim) []error {
	breaches := make([]error, len(claims))
	processes, isAnyEnding := 0, false
	for i, c := range claims {
		switch {
		case c.LimitBytes > 0 && c.HeldBytes > c.LimitBytes:
			breaches[i] = OverLimit(c.LimitBytes, c.HeldBytes)
		case c.Processes > s.Share():
			breaches[i] = fmt.Errorf("it was killed with %d processes and threads, as a task on its node may have %d", c.Processes, s.Share())
		}
		processes += c.Processes
		isAnyEnding = isAnyEnding || c.IsEnding || breaches[i] != nil
	}
	if isAnyEnding {
		return breaches // which may be enough
	}
	if i := s.furthestOver(claims); i >= 0 && s.IsShortOfMemory() {
		breaches[i] = OutOfMemory(claims[i].ReservedBytes, claims[i].HeldBytes)
	} else if processes > s.Processes*3/4 {
		i := mostProcesses(claims)
		breaches[i] = fmt.Errorf("it was killed because its node was running out of processes and threads, and it had the most: %d", claims[i].Processes)
	}
	return breaches
}

// furthestOver passes over tasks that hold too little to help, as when something else has taken the memory.
func (s *Supply) furthestOver(claims []Claim) int {
	found := -1
	excess := func(i int) int64 { return claims[i].HeldBytes - claims[i].ReservedBytes }
	for i, c := range claims {
		if c.HeldBytes >= s.ReserveBytes()/4 && (found < 0 || excess(i) > excess(found)) {
			found = i
		}
	}
	return found
}

func mostProcesses(claims []Claim) (found int) {
	for i, c := range claims {
		if c.Processes > claims[found].Processes {
			found = i
		}
	}
	return found
}

// HasPassed reports whether the most that a process had resident shows that it passed a limit. Files that it
// maps are resident too, but do not count. So the peak shows nothing if it has been seen to map many,
// or if it took too few page faults, as the kernel maps files many pages at a time.
func HasPassed(limitBytes, peakResidentBytes, faultedBytes, mappedBytes int64) bool {
	const librariesBytes = 16e6 // that it may have mapped unseen
	mayBeFiles := mappedBytes > max(librariesBytes, limitBytes/2) || faultedBytes < (peakResidentBytes-librariesBytes)*3/4
	return !mayBeFiles && peakResidentBytes-mappedBytes > limitBytes+librariesBytes
}

// MemoryError is the failure of a task that held too much.
type MemoryError string

func (e MemoryError) Error() string { return string(e) }

// OverLimit is the failure of a task that has passed its memory_limit.
func OverLimit(limitBytes, peakBytes int64) error {
	return MemoryError(fmt.Sprintf("it passed its memory_limit of %s, with a peak of %s", size(limitBytes), size(peakBytes)))
}

// OutOfMemory is the failure of a task that was killed to spare the rest. What it held may be 0, for unknown.
func OutOfMemory(reservedBytes, heldBytes int64) error {
	const killed = "it was killed because its node ran out of memory"
	switch {
	case heldBytes == 0:
		return MemoryError(killed)
	case reservedBytes == 0:
		return MemoryError(fmt.Sprintf("%s: it held %s, and had reserved none", killed, size(heldBytes)))
	}
	return MemoryError(fmt.Sprintf("%s: it held %s, and had reserved %s", killed, size(heldBytes), size(reservedBytes)))
}

func size(bytes int64) string { return humanize.BytesN(uint64(bytes), 3) }
