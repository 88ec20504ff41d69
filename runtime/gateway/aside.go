package gateway

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/store"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// salvager sets aside what the database does not know, so that retention does not take it for rubbish.
type salvager struct {
	*Gateway
	aside *datadir.Aside
	// known counts the content that records name, and that has been laid out. It is nil unless records have been lost.
	known *blob.Census
}

func (g *Gateway) newSalvager() *salvager {
	return &salvager{Gateway: g, aside: &datadir.Aside{StateDir: g.folder.State(), Cause: "unknown-files"}}
}

func (s *salvager) report() {
	if s.aside.Path != "" {
		s.config.Log.Warn("files that the database does not know have been set aside; take what you need, and delete the rest", "folder", s.aside.Path)
	}
}

// retain runs retention, once the folders of unknown workflows are out of its way.
func (g *Gateway) retain(ctx context.Context) {
	s := g.newSalvager()
	if err := s.folders(ctx); err != nil && ctx.Err() == nil {
		g.config.Log.Error("setting aside files that the database does not know", "error", err)
	}
	s.report()
	g.retention.Run(ctx)
}

// salvage follows a loss of records. It leaves nothing that a sweep would remove and that is nowhere else.
func (g *Gateway) salvage() error {
	s := g.newSalvager()
	defer s.report()
	s.known = g.blobs.Census()
	defer s.known.Close()
	unfinished, err := g.store.UnfinishedRefs()
	if err != nil {
		return err
	}
	s.known.Add(unfinished...)
	if err := g.store.EachRef(func(refs ...tree.Ref) { s.known.Add(refs...) }); err != nil {
		return err
	}
	if err := s.folders(g.lifetime); err != nil {
		return err
	}
	// The occasion's folder is to be made only if it is needed, so the blobs go by way of one with a fixed name.
	unknown := filepath.Join(g.folder.State(), ".unknown-blobs")
	if _, err := s.known.SetAside(unknown); err != nil {
		return err
	}
	return s.aside.Move(unknown, "unnamed")
}

func (s *salvager) folders(ctx context.Context) error {
	for _, id := range datadir.List(s.folder.Files()) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if s.queue.get(id) != nil { // it may have files before it is stored
			continue
		}
		_, err := s.store.Workflows.ByID(id)
		switch {
		case errors.Is(err, store.ErrNotFound):
			err = s.unknownWorkflow(id)
		case err == nil && s.known != nil:
			err = s.newerResults(id)
		}
		if err != nil {
			return err
		}
	}
	if s.aside.Path == "" {
		return nil
	}
	return durable.SyncFileSystem(s.aside.Path)
}

// listedResults returns none if the list is damaged. Their content is then set aside without names.
func (s *salvager) listedResults(id string) []tree.Entry {
	text, _ := os.ReadFile(filepath.Join(s.folder.workflow(id), datadir.ResultsList))
	results, _ := tree.Parse(text)
	return results
}

func (s *salvager) unknownWorkflow(id string) error {
	if err := s.layOut(id, s.listedResults(id)); err != nil {
		return err
	}
	if os.Remove(s.folder.workflow(id)) == nil { // it was empty
		return nil
	}
	return s.aside.Move(s.folder.workflow(id), filepath.Join(id, "files"))
}

// newerResults keeps those of a workflow that has come further than its record shows.
func (s *salvager) newerResults(id string) error {
	results := s.listedResults(id)
	unknownBytes := s.known.Add(tree.Refs(results)...)
	s.known.Remove(tree.Refs(results)...)
	if unknownBytes == 0 {
		return nil
	}
	return s.layOut(id, results)
}

// layOut passes over a result that is damaged.
func (s *salvager) layOut(id string, results []tree.Entry) error {
	for _, result := range results {
		place, err := s.aside.Place(filepath.Join(id, "results", result.Name))
		if err != nil {
			return err
		}
		if err := s.layOutWhatIsSound(result, place); err != nil {
			return err
		}
	}
	return nil
}

func (s *salvager) layOutWhatIsSound(e tree.Entry, path string) error {
	err := s.blobs.Verify(e.Ref)
	if err == nil {
		if s.known != nil {
			s.known.Add(e.Ref)
		}
		return s.blobs.LinkOut([]tree.Entry{{Name: filepath.Base(path), Ref: e.Ref}}, filepath.Dir(path))
	}
	if !errors.Is(err, blob.ErrMissing) {
		return err
	}
	if e.Ref.Kind != tree.Folder {
		return nil
	}
	within, _ := s.blobs.List(e.Ref) // without its listing, what it holds is set aside without names
	err = os.MkdirAll(path, 0o700)
	for _, child := range within {
		err = errors.Join(err, s.layOutWhatIsSound(child, filepath.Join(path, child.Name)))
	}
	return err
}

// salvageEstimators keeps the trained estimators that the rollout would remove.
func (g *Gateway) salvageEstimators() error {
	s := g.newSalvager()
	defer s.report()
	named, err := s.store.Setting(store.EstimatorFile)
	if err != nil {
		return err
	}
	names, _ := fs.Glob(os.DirFS(s.folder.State()), "estimator-*.zip") // fails only for a bad pattern
	for _, name := range names {
		if name != named {
			err = errors.Join(err, s.aside.Move(filepath.Join(s.folder.State(), name), name))
		}
	}
	return err
}
