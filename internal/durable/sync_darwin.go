package durable

import "golang.org/x/sys/unix"

// SyncFileSystem flushes all that has been written to the file system of a path.
func SyncFileSystem(path string) error {
	if err := unix.Sync(); err != nil {
		return err
	}
	return Sync(path) // only this gets past the drive's cache
}
