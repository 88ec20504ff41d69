package blob

import (
	"errors"
	"io/fs"
	"os"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// loan is a blob that has been moved to a view.
type loan struct {
	view *view
	path string
}

func (s *Store) lend(ref tree.Ref, v *view, path string, owner *Owner) (lent bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	home := s.home(ref.Hash)
	info, err := os.Lstat(home)
	if err != nil || !canStandFor(ref) || linkCount(info) > 1 {
		return false, nil //nolint:nilerr // another view has it
	}
	return true, s.change(home, path, func() error {
		if err := os.Rename(home, path); err != nil {
			return err
		}
		s.lent[ref.Hash] = loan{v, path}
		v.loans = append(v.loans, ref.Hash)
		return setAttributes(path, ref, owner)
	})
}

func (s *Store) takeBack(hash tree.Hash, v *view) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lent[hash]
	if l.view != v { // it has been found damaged
		return nil
	}
	err := s.change(l.path, s.home(hash), func() error { return os.Rename(l.path, s.home(hash)) })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	delete(s.lent, hash)
	return nil
}
