package durable

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// SyncFileSystem flushes all that has been written to the file system of a path.
func SyncFileSystem(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(unix.Syncfs(int(f.Fd())), f.Close())
}
