package blob

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// stamp tells one state of one file from any other. Every write, rename or chmod changes it.
type stamp struct {
	inode             uint64
	size              int64
	modified, changed int64
}

func newStamp(stat *unix.Stat_t) stamp {
	return stamp{stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}
}

func stampOf(path string) (stamp, error) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	return newStamp(&stat), err
}

// mostChecked bounds the memory for what has been checked. Beyond it, all is checked anew.
const mostChecked = 250_000

// noteChecked is called with mu held.
func (s *Store) noteChecked(st stamp, hash tree.Hash) {
	if len(s.checked) >= mostChecked {
		s.checked = map[stamp]tree.Hash{}
	}
	s.checked[st] = hash
}

func (s *Store) isChecked(b tree.Blob) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	st, err := stampOf(s.find(b.Hash))
	return err == nil && s.checked[st] == b.Hash && st.size == b.Size
}

// change moves or alters a file in a way that leaves its content, so that it need not be read again.
// The caller holds mu.
func (s *Store) change(from, to string, do func() error) error {
	before, _ := stampOf(from) // then do fails too
	hash, wasChecked := s.checked[before]
	delete(s.checked, before)
	if err := do(); err != nil {
		return err
	}
	after, err := stampOf(to)
	if wasChecked && err == nil {
		s.noteChecked(after, hash)
	}
	return err
}

// sum returns the hash of an open file, and reads that only if it has not been read as it now is.
func (s *Store) sum(f *os.File) (tree.Hash, stamp, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &stat); err != nil {
		return tree.Hash{}, stamp{}, err
	}
	st := newStamp(&stat)
	s.mu.Lock()
	hash, known := s.checked[st]
	s.mu.Unlock()
	if known {
		return hash, st, nil
	}
	found, err, _ := s.checking.Do(fmt.Sprint(st), func() (any, error) {
		b, err := tree.Sum(io.NewSectionReader(f, 0, math.MaxInt64))
		if err == nil {
			s.mu.Lock()
			s.noteChecked(st, b.Hash)
			s.mu.Unlock()
			s.flusher.wrote(b.Hash) // an earlier run of the program may not have flushed it
		}
		return b.Hash, err
	})
	return found.(tree.Hash), st, err
}

// check returns ErrMissing for a blob that is not what its name says, and removes it.
func (s *Store) check(f *os.File, b tree.Blob) error {
	hash, st, err := s.sum(f)
	switch {
	case err != nil && !errors.Is(err, syscall.EIO): // which is a bad sector
		return err
	case err == nil && hash == b.Hash && st.size == b.Size:
		return nil
	case err == nil && hash == b.Hash: // it is sound, and the Ref is wrong
		return ErrMissing
	}
	s.discard(b.Hash, st.inode)
	return ErrMissing
}

func (s *Store) discard(hash tree.Hash, inode uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	path := s.find(hash)
	st, err := stampOf(path)
	if err != nil || st.inode != inode { // it has been replaced meanwhile
		return
	}
	s.damaged.Add(1)
	s.config.Log.Error("a stored file does not match its hash, and is removed; check the disk", "path", path)
	_ = os.Remove(path) // one that stays fails its check again
	delete(s.lent, hash)
}

func (s *Store) sumOf(path string) (tree.Hash, error) {
	st, _ := stampOf(path) // then it is not known
	s.mu.Lock()
	hash, known := s.checked[st]
	s.mu.Unlock()
	if known {
		return hash, nil
	}
	f, err := openQuietly(path)
	if err != nil {
		return tree.Hash{}, err
	}
	defer f.Close()
	hash, _, err = s.sum(f)
	return hash, err
}

// noteWritten spares a file that has just been written from being read.
func (s *Store) noteWritten(path string, hash tree.Hash) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	st, err := stampOf(path)
	if err == nil {
		s.noteChecked(st, hash)
	}
	return err
}
