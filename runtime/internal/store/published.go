package store

import (
	"database/sql"
	"errors"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Publication is one workflow's outputs in a published folder.
type Publication struct {
	Folder, Entry string
	Content       tree.Ref
	Bytes         int64
	// It is removed at this uptime, or when it and those after it pass LimitBytes.
	UntilUptimeS, LimitBytes float64
}

// AddPublication stores one.
func (tx *Tx) AddPublication(p *Publication) error {
	content := formatEntries([]tree.Entry{{Name: p.Entry, Ref: p.Content}})
	return tx.exec("INSERT OR REPLACE INTO published VALUES (?, ?, ?, ?, ?, ?)", p.Folder, p.Entry, p.Bytes, p.UntilUptimeS, p.LimitBytes, content)
}

// PublishedContent returns that of one entry, or the zero Ref if it is not recorded.
func (s *Store) PublishedContent(folder, entry string) (tree.Ref, error) {
	var content []byte
	err := s.readers.QueryRow("SELECT content FROM published WHERE folder = ? AND entry = ?", folder, entry).Scan(&content)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return tree.Ref{}, err
	}
	return onlyRef(content)
}

func onlyRef(content []byte) (tree.Ref, error) {
	entries, err := tree.Parse(content)
	if len(entries) == 0 {
		return tree.Ref{}, err
	}
	return entries[0].Ref, nil
}

// StalePublications lists those that are due to go. A folder's newest is never due for its
// size, and it is that one's limit that counts.
func (s *Store) StalePublications(uptimeS float64) ([]Publication, error) {
	return collect(s.readers, func(rows *sql.Rows, p *Publication) error {
		return rows.Scan(&p.Folder, &p.Entry, &p.Bytes, &p.UntilUptimeS)
	}, `
		SELECT folder, entry, bytes, until_uptime_s FROM (SELECT *, row_number() OVER newer AS age, sum(bytes) OVER newer AS total, first_value(limit_bytes) OVER newer AS room
			FROM published WINDOW newer AS (PARTITION BY folder ORDER BY entry DESC))
		WHERE until_uptime_s < ? OR age > 1 AND total > room`, uptimeS)
}

// RemovePublication deletes its row.
func (tx *Tx) RemovePublication(p *Publication) error {
	return tx.exec("DELETE FROM published WHERE folder = ? AND entry = ?", p.Folder, p.Entry)
}
