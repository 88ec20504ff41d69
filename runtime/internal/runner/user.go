package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/verge-runtime/verge/runtime/internal/blob"
)

// User is an account that tasks run as.
type User struct {
	Name     string
	UID, GID uint32
	Groups   []uint32
}

// LookUpUser finds an account by name. With no name it returns nil, for the process's own.
func LookUpUser(name string) (*User, error) {
	if name == "" {
		return nil, nil
	}
	account, err := user.Lookup(name)
	if err != nil {
		return nil, fmt.Errorf("finding the user that tasks run as: %w", err)
	}
	groups, err := account.GroupIds()
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, parseErr := strconv.ParseInt(text, 10, 64)
		ids = append(ids, uint32(id))
		err = errors.Join(err, parseErr)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the groups of user %s: %w", name, err)
	}
	return &User{account.Username, ids[0], ids[1], ids[2:]}, nil
}

var ownName = sync.OnceValue(func() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return strconv.Itoa(os.Geteuid()) // as in a container whose user has no entry
})

func (u *User) name() string {
	if u == nil {
		return ownName()
	}
	return u.Name
}

func (u *User) owner() *blob.Owner {
	if u == nil {
		return nil
	}
	return &blob.Owner{UID: int(u.UID), GID: int(u.GID)}
}

func (u *User) own(dir string) error {
	if u == nil {
		return nil
	}
	return os.Lchown(dir, int(u.UID), int(u.GID))
}

// owns reports whether a file is the user's. A nil user, the process's own, may keep any.
func (u *User) owns(info fs.FileInfo) bool {
	return u == nil || info.Sys().(*syscall.Stat_t).Uid == u.UID
}

// CanEnter reports whether the user can reach a folder by its path, which has no links.
func (u *User) CanEnter(dir string) bool {
	for ; ; dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		if err != nil {
			return false
		}
		bit := fs.FileMode(0o001)
		gid := info.Sys().(*syscall.Stat_t).Gid
		switch {
		case u.owns(info):
			bit = 0o100
		case gid == u.GID || slices.Contains(u.Groups, gid):
			bit = 0o010
		}
		if info.Mode()&bit == 0 {
			return false
		}
		if dir == filepath.Dir(dir) {
			return true
		}
	}
}
