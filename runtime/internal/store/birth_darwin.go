package store

import (
	"io/fs"
	"syscall"
	"time"
)

// birthOf returns when a file was made.
func birthOf(_ string, info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Birthtimespec.Unix())
}
