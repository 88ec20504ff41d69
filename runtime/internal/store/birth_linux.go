package store

import (
	"io/fs"
	"time"

	"golang.org/x/sys/unix"
)

// birthOf returns when a file was made, or the zero time if its file system does not keep that.
func birthOf(path string, _ fs.FileInfo) time.Time {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 || stat.Btime.Sec == 0 {
		return time.Time{}
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
}
