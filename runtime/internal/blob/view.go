package blob

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Views holds a store's views. It is safe for concurrent use.
type Views struct {
	store *Store
	mu    sync.Mutex // held while a view is built or dissolved
	byKey map[tree.Hash]*view
}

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

func (vs *Views) dirOf(key tree.Hash) string  { return filepath.Join(vs.store.viewsDir(), key.String()) }
func (vs *Views) rootOf(key tree.Hash) string { return filepath.Join(vs.dirOf(key), "root") }
func (vs *Views) listOf(key tree.Hash) string { return filepath.Join(vs.dirOf(key), "entries") }

// Open returns a folder with entries, as tree.Merge lists them. It is only to be read, and only until release.
// All that it holds has been checked. It is kept for later callers, who then cost no write.
func (vs *Views) Open(entries []tree.Entry, owner *Owner) (dir string, release func(), err error) {
	list := tree.Format(entries)
	key := tree.BlobOf(list).Hash
	vs.mu.Lock()
	defer vs.mu.Unlock()
	v := vs.byKey[key]
	if v != nil && !vs.isSound(v, owner) {
		if v.users > 0 {
			return "", nil, errors.New("a view that is in use has been damaged")
		}
		if err := vs.dissolve(v); err != nil {
			return "", nil, err
		}
		v = nil
	}
	if v == nil {
		v = &view{key: key, entries: entries}
		vs.byKey[key] = v
		if err := vs.build(v, list, owner); err != nil {
			return "", nil, errors.Join(err, vs.dissolve(v))
		}
	}
	v.users++
	return vs.rootOf(key), func() {
		vs.mu.Lock()
		defer vs.mu.Unlock()
		v.users--
	}, nil
}

func (vs *Views) build(v *view, list []byte, owner *Owner) error {
	if err := os.MkdirAll(vs.rootOf(v.key), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(vs.listOf(v.key), list, 0o600); err != nil {
		return err
	}
	return vs.store.layOut(v.entries, vs.rootOf(v.key), owner, func(ref tree.Ref, path string) error {
		if err := vs.store.Verify(ref); err != nil {
			return err
		}
		if err := vs.recall(ref, v); err != nil {
			return err
		}
		lent, err := vs.store.lend(ref, v, path, owner)
		if lent || err != nil {
			return err
		}
		v.copied += diskBytes(ref.Size)
		if err := vs.store.copyFile(ref, path, owner); err != nil {
			return err
		}
		return vs.store.noteWritten(path, ref.Hash)
	})
}

// recall dissolves the view that has a large blob, if nobody is using that.
func (vs *Views) recall(ref tree.Ref, wanting *view) error {
	const cheapToCopy = 64 << 10
	vs.store.mu.Lock()
	holder := vs.store.lent[ref.Hash].view
	vs.store.mu.Unlock()
	if holder == nil || holder == wanting || holder.users > 0 || ref.Size <= cheapToCopy {
		return nil
	}
	return vs.dissolve(holder)
}

var errUnsound = errors.New("the view is not as it was built")

func (vs *Views) isSound(v *view, owner *Owner) bool {
	visit := func(e tree.Entry) error {
		if !vs.holdsAsBuilt(filepath.Join(vs.rootOf(v.key), e.Name), e.Ref, owner) {
			return errUnsound
		}
		return nil
	}
	for _, e := range v.entries {
		if tree.Walk(vs.store, e, visit) != nil {
			return false
		}
	}
	return true
}

func (vs *Views) holdsAsBuilt(path string, ref tree.Ref, owner *Owner) bool {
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
	hash, err := vs.store.sumOf(path)
	return err == nil && hash == ref.Hash
}

// dissolve takes back a view's blobs, and removes the rest. The caller holds mu.
func (vs *Views) dissolve(v *view) error {
	unlock(vs.dirOf(v.key))
	for _, hash := range v.loans {
		if err := vs.store.takeBack(hash, v); err != nil {
			return err
		}
	}
	delete(vs.byKey, v.key)
	durable.RemoveAll(vs.dirOf(v.key))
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

// findViews learns which blobs an earlier run of the program has lent.
func (vs *Views) findViews() error {
	dirs, err := os.ReadDir(vs.store.viewsDir())
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		key, err := tree.ParseHash(dir.Name())
		if err != nil || vs.findView(key) {
			continue
		}
		if err := vs.salvage(key); err != nil {
			return err
		}
	}
	return nil
}

// findView reports whether it could tell what the view holds.
func (vs *Views) findView(key tree.Hash) bool {
	list, _ := os.ReadFile(vs.listOf(key)) // then it does not match
	entries, err := tree.Parse(list)
	if err != nil || tree.BlobOf(list).Hash != key {
		return false
	}
	v := &view{key: key, entries: entries}
	found := map[tree.Hash]loan{}
	visit := func(e tree.Entry) error {
		path := filepath.Join(vs.rootOf(key), e.Name)
		switch {
		case e.Ref.Kind != tree.File || e.Ref.Size == 0:
		case exists(vs.store.home(e.Ref.Hash)) || vs.isOriginal(cmp.Or(found[e.Ref.Hash], vs.store.lent[e.Ref.Hash]), e.Ref.Hash):
			v.copied += diskBytes(e.Ref.Size)
		case exists(path):
			found[e.Ref.Hash] = loan{v, path}
		}
		return nil
	}
	for _, e := range entries {
		if tree.Walk(vs.store, e, visit) != nil {
			return false
		}
	}
	for hash, l := range found {
		vs.store.lent[hash] = l
		v.loans = append(v.loans, hash)
	}
	vs.byKey[key] = v
	return true
}

// isOriginal is asked when a second file could be a blob that has been lent. One of the two is a copy, which a kill may have cut short.
func (vs *Views) isOriginal(first loan, hash tree.Hash) bool {
	if first.view == nil {
		return false
	}
	found, err := vs.store.sumOf(first.path)
	return err == nil && found == hash
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// salvage takes back the files of a view that cannot be read, each by what its content now is.
func (vs *Views) salvage(key tree.Hash) error {
	unlock(vs.dirOf(key))
	err := filepath.WalkDir(vs.rootOf(key), func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return nil //nolint:nilerr // what cannot be read is lost already
		}
		hash, err := vs.store.sumOf(path)
		if err != nil || hash == (tree.Hash{}) || exists(vs.store.find(hash)) {
			return nil //nolint:nilerr // likewise
		}
		return os.Rename(path, vs.store.home(hash))
	})
	if err == nil {
		durable.RemoveAll(vs.dirOf(key))
	}
	return err
}

func (vs *Views) dissolveAll(matches func(*view) bool) (err error) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	for _, v := range vs.byKey {
		if v.users == 0 && matches(v) {
			err = errors.Join(err, vs.dissolve(v))
		}
	}
	return err
}

// DropCopies frees what views that are not in use have had to copy. They are built again when needed.
func (vs *Views) DropCopies() error {
	return vs.dissolveAll(func(v *view) bool { return v.copied > 0 })
}

// DropAll takes back every blob from the views that are not in use.
func (vs *Views) DropAll() error { return vs.dissolveAll(func(*view) bool { return true }) }

// CopiedBytes is what views take beyond the blobs themselves.
func (vs *Views) CopiedBytes() (bytes int64) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	for _, v := range vs.byKey {
		bytes += v.copied
	}
	return bytes
}
