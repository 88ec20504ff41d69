package datadir

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// GiveToOwner is for a command that root runs on another user's folder. It gives that user what root has made there.
func (d *Dir) GiveToOwner() error {
	info, err := os.Stat(d.Root)
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	if os.Geteuid() != 0 || owner.Uid == 0 {
		return nil
	}
	root, err := os.OpenRoot(d.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if filepath.Join(d.Root, path) == d.Work {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil || info.Sys().(*syscall.Stat_t).Uid != 0 {
			return err
		}
		return root.Lchown(path, int(owner.Uid), int(owner.Gid))
	})
}
