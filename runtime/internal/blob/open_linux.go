package blob

import (
	"errors"
	"os"
	"syscall"
)

// openQuietly opens a file for reading without a write of its access time, which only its owner may ask for.
func openQuietly(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOATIME, 0)
	if errors.Is(err, syscall.EPERM) {
		return os.Open(path)
	}
	return f, err
}
