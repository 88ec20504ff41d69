package blob

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// flusher knows what has yet to reach the disk.
type flusher struct {
	flushing sync.Mutex // so that nobody returns before another's flush has covered theirs

	mu      sync.Mutex
	pending pending
}

type pending struct {
	blobs   []tree.Hash
	tooMany bool // to flush one by one
	folders []string
}

// mostFlushes is the number of files beyond which one flush of the whole file system costs less.
const mostFlushes = 64

func (f *flusher) wrote(hash tree.Hash) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.pending.blobs) < mostFlushes {
		f.pending.blobs = append(f.pending.blobs, hash)
	} else {
		f.pending.tooMany = true
	}
}

// named notes a folder that has gained a name.
func (f *flusher) named(folder string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pending.folders = append(f.pending.folders, folder)
}

func (f *flusher) take() pending {
	f.mu.Lock()
	defer f.mu.Unlock()
	taken := f.pending
	f.pending = pending{}
	return taken
}

// giveUp has the next flush cover all that a failed one has not.
func (f *flusher) giveUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pending.tooMany = true
}

// Flush returns once all that has been stored is on the disk.
func (s *Store) Flush() error {
	s.flusher.flushing.Lock()
	defer s.flusher.flushing.Unlock()
	p := s.flusher.take()
	if s.config.Volatile {
		return nil
	}
	err := s.flush(p)
	if err != nil {
		s.flusher.giveUp()
	}
	return err
}

func (s *Store) flush(p pending) (err error) {
	if p.tooMany {
		return durable.SyncFileSystem(s.blobsDir())
	}
	for _, hash := range p.blobs {
		err = errors.Join(err, s.flushBlob(hash))
	}
	if len(p.blobs) > 0 {
		p.folders = append(p.folders, s.blobsDir())
	}
	for _, folder := range p.folders {
		err = errors.Join(err, durable.Sync(folder))
	}
	return err
}

func (s *Store) flushBlob(hash tree.Hash) error {
	s.mu.Lock()
	f, err := os.Open(s.find(hash))
	s.mu.Unlock()
	if errors.Is(err, fs.ErrNotExist) { // it has been swept
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
