package shim

import "time"

// No shell waits for the reader in `job | tee >(gzip > log.gz)`, and to kill that at once would cut its file
// short. So what a command leaves behind is killed only when it has nothing left to do.
const (
	// For leftovers of any kind, most of which are daemons.
	quietFor, busyFor = 30 * time.Millisecond, time.Second
	// For those among which is a reader that has all its input.
	readerQuietFor, readerBusyFor = 5 * time.Second, 10 * time.Minute
)

// drain decides how long to wait for what a command has left. Its times are from the command's end.
type drain struct {
	busyAt, readerAt time.Duration // when there last was such a process
}

func (d *drain) isOver(now time.Duration, isBusy, hasReader bool) bool {
	if isBusy {
		d.busyAt = now
	}
	if hasReader {
		d.readerAt = now
		return now-d.busyAt > readerQuietFor || now > readerBusyFor
	}
	return now-d.busyAt > quietFor || now-d.readerAt > busyFor
}
