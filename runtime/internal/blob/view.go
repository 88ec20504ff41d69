package blob

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// A view is a folder of inputs that attempts share, as the lower layer of an overlay. Blobs are moved into it,
// and back when it is dissolved, so they are stored once. Hard links would show through the overlay,
// and gzip and others refuse a file that has two names.
type view struct {
	key     tree.Hash
	entries []tree.Entry
	loans   []tree.Hash
	copied  int64 // bytes, of the blobs that could not be lent
	users   int
}

type loan struct {
	view *view
	path string
}

func (s *Store) dirOf(key tree.Hash) string  { return filepath.Join(s.viewsDir(), key.String()) }
func (s *Store) rootOf(key tree.Hash) string { return filepath.Join(s.dirOf(key), "root") }
func (s *Store) listOf(key tree.Hash) string { return filepath.Join(s.dirOf(key), "entries") }

// View returns a folder with entries, as tree.Merge lists them. It is only to be read, and only until release.
// All that it holds has been checked. It is kept for later callers, who then cost no write.
func (s *Store) View(entries []tree.Entry, owner *Owner) (dir string, release func(), err error) {
	list := tree.Format(entries)
	key := tree.BlobOf(list).Hash
	s.viewing.Lock()
	defer s.viewing.Unlock()
	v := s.views[key]
	if v != nil && !s.isSound(v, owner) {
		if v.users > 0 {
			return "", nil, errors.New("a view that is in use has been damaged")
		}
		if err := s.dissolve(v); err != nil {
			return "", nil, err
		}
		v = nil
	}
	if v == nil {
		v = &view{key: key, entries: entries}
		s.views[key] = v
		if err := s.build(v, list, owner); err != nil {
			return "", nil, errors.Join(err, s.dissolve(v))
		}
	}
	v.users++
	return s.rootOf(key), func() {
		s.viewing.Lock()
		defer s.viewing.Unlock()
		v.users--
	}, nil
}

func (s *Store) build(v *view, list []byte, owner *Owner) error {
	if err := os.MkdirAll(s.rootOf(v.key), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(s.listOf(v.key), list, 0o600); err != nil {
		return err
	}
	return s.layOut(v.entries, s.rootOf(v.key), owner, func(ref tree.Ref, path string) error {
		if err := s.Verify(ref); err != nil {
			return err
		}
		if err := s.recall(ref, v); err != nil {
			return err
		}
		lent, err := s.lend(ref, v, path, owner)
		if lent || err != nil {
			return err
		}
		v.copied += diskBytes(ref.Size)
		return s.copyFile(ref, path, owner)
	})
}

// recall dissolves the view that has a large blob, if nobody is using that.
func (s *Store) recall(ref tree.Ref, wanting *view) error {
	const cheapToCopy = 64 << 10
	s.mu.Lock()
	holder := s.lent[ref.Hash].view
	s.mu.Unlock()
	if holder == nil || holder == wanting || holder.users > 0 || ref.Size <= cheapToCopy {
		return nil
	}
	return s.dissolve(holder)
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

var errUnsound = errors.New("the view is not as it was built")

func (s *Store) isSound(v *view, owner *Owner) bool {
	visit := func(e tree.Entry) error {
		if !s.holdsAsBuilt(filepath.Join(s.rootOf(v.key), e.Name), e.Ref, owner) {
			return errUnsound
		}
		return nil
	}
	for _, e := range v.entries {
		if tree.Walk(s, e, visit) != nil {
			return false
		}
	}
	return true
}

func (s *Store) holdsAsBuilt(path string, ref tree.Ref, owner *Owner) bool {
	info, err := os.Lstat(path)
	if err != nil || owner != nil && ownerOf(info) != *owner {
		return false
	}
	switch ref.Kind {
	case tree.Folder:
		return info.IsDir() && info.Mode().Perm() == ref.Mode
	case tree.Link:
		target, _ := os.Readlink(path) // then it does not match
		return target == ref.Target
	}
	if !info.Mode().IsRegular() || info.Mode().Perm() != ref.Mode {
		return false
	}
	hash, err := s.sumOf(path)
	return err == nil && hash == ref.Hash
}

func (s *Store) sumOf(path string) (tree.Hash, error) {
	st, _ := stampOf(path) // then it is not known
	s.mu.Lock()
	hash, known := s.checked[st]
	s.mu.Unlock()
	if known {
		return hash, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return tree.Hash{}, err
	}
	defer f.Close()
	hash, _, err = s.sum(f)
	return hash, err
}

// dissolve takes back a view's blobs, and removes the rest. The caller holds viewing.
func (s *Store) dissolve(v *view) error {
	unlock(s.dirOf(v.key))
	for _, hash := range v.loans {
		if err := s.takeBack(hash, v); err != nil {
			return err
		}
	}
	delete(s.views, v.key)
	durable.RemoveAll(s.dirOf(v.key))
	return nil
}

// unlock lets files be moved out of folders that are read-only.
func unlock(dir string) {
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) // then moving fails
		}
		return nil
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

// findViews learns which blobs an earlier run of the program has lent.
func (s *Store) findViews() error {
	dirs, err := os.ReadDir(s.viewsDir())
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		key, err := tree.ParseHash(dir.Name())
		if err != nil || s.findView(key) {
			continue
		}
		if err := s.salvage(key); err != nil {
			return err
		}
	}
	return nil
}

// findView reports whether it could tell what the view holds.
func (s *Store) findView(key tree.Hash) bool {
	list, _ := os.ReadFile(s.listOf(key)) // then it does not match
	entries, err := tree.Parse(list)
	if err != nil || tree.BlobOf(list).Hash != key {
		return false
	}
	v := &view{key: key, entries: entries}
	found := map[tree.Hash]loan{}
	visit := func(e tree.Entry) error {
		path := filepath.Join(s.rootOf(key), e.Name)
		switch {
		case e.Ref.Kind != tree.File || e.Ref.Size == 0:
		case exists(s.home(e.Ref.Hash)) || s.isOriginal(cmp.Or(found[e.Ref.Hash], s.lent[e.Ref.Hash]), e.Ref.Hash):
			v.copied += diskBytes(e.Ref.Size)
		case exists(path):
			found[e.Ref.Hash] = loan{v, path}
		}
		return nil
	}
	for _, e := range entries {
		if tree.Walk(s, e, visit) != nil {
			return false
		}
	}
	for hash, l := range found {
		s.lent[hash] = l
		v.loans = append(v.loans, hash)
	}
	s.views[key] = v
	return true
}

// isOriginal is asked when a second file could be a blob that has been lent. One of the two is a copy, which a kill may have cut short.
func (s *Store) isOriginal(first loan, hash tree.Hash) bool {
	if first.view == nil {
		return false
	}
	found, err := s.sumOf(first.path)
	return err == nil && found == hash
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// salvage takes back the files of a view that cannot be read, each by what its content now is.
func (s *Store) salvage(key tree.Hash) error {
	unlock(s.dirOf(key))
	err := filepath.WalkDir(s.rootOf(key), func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return nil //nolint:nilerr // what cannot be read is lost already
		}
		hash, err := s.sumOf(path)
		if err != nil || hash == (tree.Hash{}) || exists(s.find(hash)) {
			return nil //nolint:nilerr // likewise
		}
		return os.Rename(path, s.home(hash))
	})
	if err == nil {
		durable.RemoveAll(s.dirOf(key))
	}
	return err
}
