package gateway

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// upgrade moves the files of an earlier release's data folder to the blob store. Each is linked there, then
// recorded, and only then unlinked from its old place. So it copies nothing, and a kill at any moment is harmless.
type upgrade struct {
	*Gateway
	hold *blob.Hold
}

func (g *Gateway) upgradeFiles() error {
	needed, err := g.store.HasOldFiles()
	if !needed {
		return err
	}
	g.config.Log.Info("moving the files of an earlier release to the blob store, which reads each once")
	for ids := range slices.Chunk(datadir.List(g.folder.Files()), 200) {
		if err := g.upgradeWith(func(u upgrade) error { return u.workflows(ids) }); err != nil {
			return err
		}
	}
	if err := g.upgradeWith(upgrade.schedules); err != nil {
		return err
	}
	if err := g.published.Upgrade(); err != nil {
		return fmt.Errorf("upgrading the published folders: %w", err)
	}
	return g.store.Try((*store.Tx).ForgetOldFiles)
}

func (g *Gateway) upgradeWith(do func(upgrade) error) error {
	u := upgrade{g, g.blobs.Hold()}
	defer u.hold.Release()
	return do(u)
}

func (u upgrade) commit(changes []store.Change) error {
	if err := u.blobs.Flush(); err != nil {
		return err
	}
	return u.store.Try(func(tx *store.Tx) (err error) {
		for _, change := range changes {
			err = errors.Join(err, change(tx))
		}
		return err
	})
}

func (u upgrade) workflows(ids []string) error {
	var changes []store.Change
	var old []string
	for _, id := range ids {
		paths := oldFilesIn(u.folder.workflow(id))
		w, err := u.store.Workflows.ByID(id)
		if paths == nil || errors.Is(err, store.ErrNotFound) {
			continue
		}
		var change store.Change
		if err == nil {
			change, err = u.workflow(w, paths)
		}
		if err != nil {
			return fmt.Errorf("upgrading the files of workflow %s: %w", id, err)
		}
		changes = append(changes, change)
		old = append(old, paths...)
	}
	if err := u.commit(changes); err != nil {
		return err
	}
	for _, path := range old {
		durable.RemoveAll(path)
	}
	return nil
}

func oldFilesIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // what cannot be listed stays
	for _, e := range entries {
		kind, _, _ := strings.Cut(e.Name(), ".")
		if slices.Contains([]string{"own", "out", "arriving", "publishing"}, kind) {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}

func (u upgrade) workflow(w *store.Workflow, paths []string) (store.Change, error) {
	done, err := u.store.IsUpgraded(w.Seq)
	if done || err != nil {
		return store.NoChange, err
	}
	s, err := loadSubmission(u.store, *w)
	if err != nil {
		return nil, err
	}
	s.Files, err = u.link(s.Spec, u.folder.workflow(w.ID))
	if err != nil {
		return nil, err
	}
	var movedBytes int64
	for _, path := range paths {
		movedBytes += datadir.DiskBytes(path)
	}
	for i := range s.Tasks {
		for _, file := range s.Spec.Tasks[i].Outputs {
			if s.Tasks[i].State == api.Succeeded {
				s.Tasks[i].Outputs = append(s.Tasks[i].Outputs, s.Files[file])
			}
		}
	}
	kept := s.kept(u.blobs, w.State)
	return func(tx *store.Tx) error {
		err := tx.UpgradeWorkflow(w, ownFiles(s.Spec, s.Files), movedBytes)
		for i := range s.Tasks {
			if s.Tasks[i].Outputs != nil {
				err = errors.Join(err, tx.SaveTask(w.Seq, i, &s.Tasks[i]))
			}
		}
		if w.State.Ended() {
			err = errors.Join(err, tx.SaveKept(w.Seq, kept))
		}
		return err
	}, nil
}

// link returns the content of each file that lies in an old folder. They were numbered among their producer's.
func (u upgrade) link(spec *workflow.Workflow, dir string) ([]tree.Ref, error) {
	refs := make([]tree.Ref, len(spec.Files))
	counts := map[int]int{}
	for i, f := range spec.Files {
		name := fmt.Sprintf("out.%d.%d", f.Producer, counts[f.Producer])
		if f.Producer == workflow.NoTask {
			name = fmt.Sprintf("own.%d", counts[f.Producer])
		}
		counts[f.Producer]++
		ref, err := u.hold.ImportPath(filepath.Join(dir, name), blob.HardLink)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		refs[i] = ref
	}
	return refs, nil
}

func (u upgrade) schedules() error {
	all, err := u.store.Schedules()
	if err != nil {
		return err
	}
	dir := filepath.Join(u.folder.State(), "schedules")
	for _, c := range all {
		if err := u.schedule(&c, dir); err != nil {
			return fmt.Errorf("upgrading the files of schedule %s: %w", c.Name, err)
		}
	}
	_ = os.Remove(dir) // only if it is empty
	return nil
}

func (u upgrade) schedule(c *store.Schedule, dir string) error {
	folder, isDone, err := u.store.OldFolder(c.Name)
	if folder == "" || err != nil {
		return err
	}
	dir = filepath.Join(dir, folder)
	if !isDone {
		spec, err := formats.ParseStoredWorkflow("schedule "+c.Name, c.Text, c.Dialect)
		if err != nil {
			return err
		}
		refs, err := u.link(spec, dir)
		if err != nil {
			return err
		}
		c.Files = ownFiles(spec, refs)
		if err := u.commit([]store.Change{func(tx *store.Tx) error { return tx.SaveSchedule(c) }}); err != nil {
			return err
		}
	}
	durable.RemoveAll(dir)
	return nil
}
