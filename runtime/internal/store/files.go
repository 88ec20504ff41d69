package store

import (
	"database/sql"
	"errors"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Kept is the content that an ended workflow has on the gateway.
type Kept struct {
	Results []tree.Entry // its final outputs
	Others  []tree.Entry // what a retry needs: its own files, and other outputs
}

// SaveKept stores what a workflow keeps, in place of what it did.
func (tx *Tx) SaveKept(workflow int64, k Kept) error {
	if k.Results == nil && k.Others == nil {
		return tx.exec("DELETE FROM kept WHERE workflow = ?", workflow)
	}
	return tx.exec("INSERT OR REPLACE INTO kept VALUES (?, ?, ?)", workflow, formatEntries(k.Results), formatEntries(k.Others))
}

func formatEntries(entries []tree.Entry) string { return string(tree.Format(entries)) }

func (k *Kept) scan(row interface{ Scan(...any) error }) error {
	var results, others []byte
	if err := row.Scan(&results, &others); err != nil {
		return err
	}
	var resultsErr, othersErr error
	k.Results, resultsErr = tree.Parse(results)
	k.Others, othersErr = tree.Parse(others)
	return errors.Join(resultsErr, othersErr)
}

// Kept returns what an ended workflow keeps, which may be nothing.
func (s *Store) Kept(workflow int64) (k Kept, err error) {
	err = k.scan(s.readers.QueryRow("SELECT results, others FROM kept WHERE workflow = ?", workflow))
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return k, err
}

// EachRef visits the content that ended workflows, schedules and published entries keep.
func (s *Store) EachRef(visit func(...tree.Ref)) error {
	_, err := collect(s.readers, func(rows *sql.Rows, _ *struct{}) error {
		var k Kept
		err := k.scan(rows)
		visit(append(tree.Refs(k.Results), tree.Refs(k.Others)...)...)
		return err
	}, "SELECT results, others FROM kept UNION ALL SELECT files, '' FROM schedules UNION ALL SELECT content, '' FROM published")
	return err
}
