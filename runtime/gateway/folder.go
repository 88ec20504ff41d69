package gateway

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/verge-runtime/verge/runtime/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/executor"
)

// folder is the layout of a data folder:
//
//	state/            the database, its lock, compiled modules and the trained estimator; private
//	state/files/ID/   a workflow's own files, outputs and logs
//	work/             the folders of running attempts
type folder struct {
	root, work string
	lock       *os.File
}

func newID() string { return strings.ToLower(rand.Text()[:14]) }

// ours matches the names that the gateway makes in files/ and work/. It removes no others.
var ours = regexp.MustCompile(`^[a-z2-7]{14}(\.\d+\.\d+)?$`)

func openFolder(root string, user *executor.User) (f *folder, err error) {
	f = &folder{}
	if err = os.MkdirAll(root, 0o711); err == nil {
		f.root, err = filepath.Abs(root)
	}
	if err == nil {
		f.root, err = filepath.EvalSymlinks(f.root)
	}
	if err == nil {
		err = errors.Join(os.MkdirAll(f.files(), 0o700), os.Chmod(f.state(), 0o700))
	}
	if err != nil {
		return nil, fmt.Errorf("preparing the data folder: %w", err)
	}
	if err := f.takeLock(); err != nil {
		return nil, err
	}
	if err := errors.Join(f.makeWork(user), durable.Sync(f.state()), durable.Sync(f.root)); err != nil {
		return nil, errors.Join(fmt.Errorf("preparing the data folder: %w", err), f.lock.Close())
	}
	_ = durable.Sync(filepath.Dir(f.root)) // it need not be ours to read
	return f, nil
}

// takeLock waits a moment, since a gateway that has just been killed may still hold it.
func (f *folder) takeLock() (err error) {
	if f.lock, err = os.OpenFile(filepath.Join(f.state(), "lock"), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	for range 50 {
		if err = unix.Flock(int(f.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return errors.Join(fmt.Errorf("another gateway is using %s", f.root), f.lock.Close())
}

// makeWork puts the attempts' folders under /var/tmp if the tasks' user cannot reach
// the data folder, as when that is in root's home.
func (f *folder) makeWork(user *executor.User) error {
	f.work = filepath.Join(f.root, "work")
	if user != nil && !user.CanEnter(f.root) {
		sum := sha256.Sum256([]byte(f.root))
		f.work = fmt.Sprintf("/var/tmp/verge-%x", sum[:8])
	}
	if err := os.Mkdir(f.work, 0o711); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(f.work)
	if err != nil {
		return err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a folder of this user's; remove it", f.work)
	}
	return os.Chmod(f.work, 0o711)
}

func (f *folder) close() error {
	_ = os.Remove(f.work) // only if it is empty
	return f.lock.Close()
}

func (f *folder) state() string             { return filepath.Join(f.root, "state") }
func (f *folder) database() string          { return filepath.Join(f.state(), "verge.db") }
func (f *folder) cache() string             { return filepath.Join(f.state(), "cache") }
func (f *folder) estimator() string         { return filepath.Join(f.state(), "estimator.zip") }
func (f *folder) files() string             { return filepath.Join(f.state(), "files") }
func (f *folder) workflow(id string) string { return filepath.Join(f.files(), id) }

func (f *folder) log(id string, task, attempt int) string {
	return filepath.Join(f.workflow(id), fmt.Sprintf("log.%d.%d", task, attempt))
}

// list returns the gateway's own entries in one of its folders.
func list(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // what cannot be listed is left for next time
	for _, e := range entries {
		if ours.MatchString(e.Name()) {
			names = append(names, e.Name())
		}
	}
	return names
}

// spareBytes is the free space that new work may take. The rest is kept so that
// accepted work can finish: 64 MiB, or a twentieth of a small disk.
func (f *folder) spareBytes() (int64, error) {
	var s unix.Statfs_t
	if err := unix.Statfs(f.root, &s); err != nil {
		return 0, err
	}
	block := uint64(s.Bsize)
	return int64(s.Bavail*block) - int64(min(64<<20, s.Blocks*block/20)), nil
}

func treeBytes(dir string) (total int64) {
	const blockBytes = 4096
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil {
			if info, err := d.Info(); err == nil {
				total += (info.Size() + blockBytes - 1) / blockBytes * blockBytes
			}
		}
		return nil
	})
	return total
}
