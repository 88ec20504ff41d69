package gateway

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/verge-runtime/verge/runtime/internal/depot"
	"github.com/verge-runtime/verge/runtime/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// A published folder has an entry for each workflow, named by its time and its id. Files are
// links to the workflow's own, so publishing and reading write none of their bytes.

const stampLayout = "2006-01-02T15-04-05Z"

// dueAt is the time that a workflow stands for.
func (s *submission) dueAt() time.Time { return cmp.Or(s.ScheduledAt, s.SubmittedAt, time.Now().UTC()) }

// publish makes an entry appear whole, and returns the change that records it. It may be repeated after a crash.
func (g *Gateway) publish(s *submission) (store.Change, error) {
	to := s.Spec.Publish
	if to == nil {
		return store.NoChange, nil
	}
	results, err := s.results()
	if err != nil || len(results) == 0 { // a gather may have gone ahead without all of them
		return store.NoChange, err
	}
	p := &store.Publication{Folder: to.Folder, Entry: s.dueAt().Format(stampLayout) + "_" + s.ID, UntilUptimeS: g.uptimeS() + to.RetainS, LimitBytes: to.RetainBytes}
	folder, staged := filepath.Join(g.folder.published, p.Folder), filepath.Join(s.Dir, "publishing")
	entry := filepath.Join(folder, p.Entry)
	if _, err := os.Lstat(entry); errors.Is(err, fs.ErrNotExist) {
		durable.RemoveAll(staged)
		defer durable.RemoveAll(staged)
		err = cmp.Or(os.MkdirAll(s.Dir, 0o700), os.Mkdir(staged, 0o755), g.makePublished(folder))
		for _, r := range results {
			err = cmp.Or(err, os.MkdirAll(filepath.Dir(filepath.Join(staged, r.Name)), 0o755), depot.Link(r.Stored, filepath.Join(staged, r.Name)))
		}
		if err = cmp.Or(err, durable.SyncTree(staged)); err == nil {
			err = g.reveal(staged, entry)
		}
		if err != nil {
			return store.NoChange, err
		}
	}
	if p.Bytes = treeBytes(entry); float64(g.retention.published.Add(p.Bytes)) > to.RetainBytes/20 {
		defer time.AfterFunc(time.Second, func() { signal(g.retention.overfull) }) // by then it is in the record
	}
	return func(tx *store.Tx) error { return tx.AddPublication(p) }, nil
}

// reveal dates an entry and puts it in place, as one step to any reader.
func (g *Gateway) reveal(staged, entry string) error {
	g.retention.sweeping.Lock()
	defer g.retention.sweeping.Unlock()
	return cmp.Or(os.Chtimes(staged, time.Time{}, time.Now()), depot.Keep(staged, entry))
}

// makePublished closes the way to the tasks' user, who owns the files and so could change them.
func (g *Gateway) makePublished(folder string) error {
	if _, err := os.Stat(folder); err == nil {
		return nil
	}
	return cmp.Or(os.MkdirAll(g.folder.published, 0o750), os.MkdirAll(folder, 0o755), durable.Sync(g.folder.published), durable.Sync(filepath.Dir(g.folder.published)))
}

// linkPublished gives a workflow the entries that it reads, as they are now.
func (g *Gateway) linkPublished(s *submission) error {
	for i, f := range s.Spec.Files {
		if f.PublishedS == 0 {
			continue
		}
		if err := cmp.Or(os.MkdirAll(s.Dir, 0o700), os.Mkdir(s.Stored(i), 0o755), g.linkEntries(f.Name, f.PublishedS, s, s.Stored(i))); err != nil {
			return err
		}
	}
	return nil
}

func (g *Gateway) linkEntries(name string, lastS float64, s *submission, to string) error {
	g.retention.sweeping.Lock()
	defer g.retention.sweeping.Unlock()
	folder := filepath.Join(g.folder.published, name)
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // nothing has been published yet
	}
	dueAt, from := s.dueAt(), s.readFrom(wire.Duration(lastS))
	for _, e := range entries {
		stamp, _, _ := strings.Cut(e.Name(), "_")
		info, statErr := e.Info()
		if _, parseErr := time.Parse(stampLayout, stamp); parseErr != nil || statErr != nil {
			continue
		}
		// A window goes by when entries appeared, and is open at its end, so that daily runs share nothing and miss nothing.
		if math.IsInf(lastS, 1) || info.ModTime().Before(dueAt) && !info.ModTime().Before(from) {
			err = cmp.Or(err, depot.Link(filepath.Join(folder, e.Name()), filepath.Join(to, e.Name())))
		}
	}
	return err
}

func (g *Gateway) sweepPublished() error {
	g.retention.published.Store(0)
	stale, err := g.store.StalePublications(g.uptimeS())
	if err != nil || len(stale) == 0 {
		return err
	}
	g.retention.sweeping.Lock()
	defer g.retention.sweeping.Unlock()
	for _, p := range stale {
		// An entry must not be seen half removed.
		doomed := filepath.Join(g.folder.published, ".removed")
		durable.RemoveAll(doomed)
		_ = os.Rename(filepath.Join(g.folder.published, p.Folder, p.Entry), doomed) // the operator may have taken it
		durable.RemoveAll(doomed)
	}
	return g.store.Try(func(tx *store.Tx) (err error) {
		for i := 0; i < len(stale) && err == nil; i++ {
			err = tx.RemovePublication(&stale[i])
		}
		return err
	})
}
