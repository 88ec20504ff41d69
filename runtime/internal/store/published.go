package store

import "database/sql"

// Publication is one workflow's outputs in a published folder.
type Publication struct {
	Folder, Entry string
	Bytes         int64
	// It is removed at this uptime, or when it and those after it pass LimitBytes.
	UntilUptimeS, LimitBytes float64
}

// AddPublication stores one.
func (tx *Tx) AddPublication(p *Publication) error {
	return tx.exec("INSERT OR REPLACE INTO published VALUES (?, ?, ?, ?, ?)", p.Folder, p.Entry, p.Bytes, p.UntilUptimeS, p.LimitBytes)
}

// StalePublications lists those that are due to go. A folder's newest is never due for its
// size, and it is that one's limit that counts.
func (s *Store) StalePublications(uptimeS float64) ([]Publication, error) {
	return collect(s.readers, func(rows *sql.Rows, p *Publication) error { return rows.Scan(&p.Folder, &p.Entry) }, `
		SELECT folder, entry FROM (SELECT *, row_number() OVER newer AS age, sum(bytes) OVER newer AS total, first_value(limit_bytes) OVER newer AS room
			FROM published WINDOW newer AS (PARTITION BY folder ORDER BY entry DESC))
		WHERE until_uptime_s < ? OR age > 1 AND total > room`, uptimeS)
}

// RemovePublication deletes its row.
func (tx *Tx) RemovePublication(p *Publication) error {
	return tx.exec("DELETE FROM published WHERE folder = ? AND entry = ?", p.Folder, p.Entry)
}
