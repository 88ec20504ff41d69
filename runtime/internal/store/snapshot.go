package store

import (
	"database/sql"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Snapshot is a database as it was at one commit. It holds up no writer, but the log grows until it is closed.
type Snapshot struct {
	records *Store // it can only read
	version int
	Bytes   int64
}

// Snapshot may be taken of a database that is in use.
func (f File) Snapshot() (*Snapshot, error) {
	db := f.read() // which has one connection, so every query is within the transaction
	readers := pool{db, &health{}}
	s := &Snapshot{records: &Store{readers: readers, Workflows: Workflows{readers}}}
	_, err := db.Exec("BEGIN")
	if err == nil {
		err = db.QueryRow("SELECT user_version, page_count * page_size FROM pragma_user_version, pragma_page_count, pragma_page_size, sqlite_schema").Scan(&s.version, &s.Bytes)
	}
	if err == nil && s.version > len(migrations) {
		err = newerSchema(s.version)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// Close lets the log be emptied again. It may be called more than once.
func (s *Snapshot) Close() error { return s.records.readers.Close() }

// WritePages writes it as the file of a database, which takes no room beside the original.
func (s *Snapshot) WritePages(w io.Writer) error {
	_, err := collect(s.records.readers, func(rows *sql.Rows, _ *struct{}) error {
		var page sql.RawBytes
		if err := rows.Scan(&page); err != nil {
			return err
		}
		_, err := w.Write(page)
		return err
	}, "SELECT data FROM sqlite_dbpage ORDER BY pgno")
	return err
}

// WorkflowIDs lists all of them.
func (s *Snapshot) WorkflowIDs() ([]string, error) {
	return collect(s.records.readers, func(rows *sql.Rows, id *string) error { return rows.Scan(id) }, "SELECT id FROM workflows")
}

// Refs lists the content that is kept, and that of unfinished workflows, of which agents may have the only copy.
func (s *Snapshot) Refs() (kept, unfinished []tree.Ref, err error) {
	const firstWithRefs = 3
	if s.version < firstWithRefs {
		return nil, nil, nil
	}
	if err := s.records.EachRef(func(refs ...tree.Ref) { kept = append(kept, refs...) }); err != nil {
		return nil, nil, err
	}
	unfinished, err = s.records.UnfinishedRefs()
	return kept, unfinished, err
}

// UnfinishedRefs lists the content that the records of unfinished workflows name. It passes over one that is garbled.
func (s *Store) UnfinishedRefs() (refs []tree.Ref, err error) {
	unfinished, err := s.Workflows.Unfinished()
	if err != nil {
		return nil, err
	}
	for _, w := range unfinished {
		definition, definitionErr := s.Workflows.Definition(w.Seq)
		tasks, tasksErr := s.Workflows.Tasks(w.Seq)
		if err := errors.Join(definitionErr, tasksErr); IsDatabaseError(err) {
			return nil, err
		}
		refs = append(refs, tree.Refs(definition.Files)...)
		for i := range tasks {
			refs = append(refs, tasks[i].Outputs...)
		}
	}
	return refs, nil
}

// Owns reports whether a path is the database's, or that of a file which belongs to it.
func (f File) Owns(path string) bool { return strings.HasPrefix(path, string(f)) }

// Consolidate checks a database that has been unpacked, and takes its log into it, so that one file is all of it.
func (f File) Consolidate() error {
	if err := f.Check(); err != nil {
		return err
	}
	db := f.connect(1, url.Values{})
	_, version, err := readMark(db)
	if err == nil && version > len(migrations) {
		err = newerSchema(version)
	}
	if err == nil && version == 0 {
		err = &DamageError{f, "it is empty"}
	}
	if err == nil {
		_, err = db.Exec("PRAGMA wal_checkpoint(TRUNCATE)")
	}
	return errors.Join(err, db.Close())
}

// ReplaceWith puts an earlier copy in the place of a stopped database. It may be repeated after a crash.
func (f File) ReplaceWith(earlier File, aside *datadir.Aside) error {
	if !earlier.has("") {
		return nil
	}
	e, _ := f.gather(true) // the times are known even if nothing else can be read
	if err := f.NoteLoss("the gateway has been restored from a backup", e.lastSign()); err != nil {
		return err
	}
	if err := aside.Move(f.with(rebuiltSuffix), filepath.Base(f.with(rebuiltSuffix))); err != nil {
		return err
	}
	if err := f.SetAside(aside); err != nil {
		return err
	}
	return errors.Join(os.Rename(string(earlier), string(f)), durable.Sync(f.dir()))
}
