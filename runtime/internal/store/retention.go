package store

import "database/sql"

// Ended is a workflow that retention may remove.
type Ended struct {
	Seq     int64
	ID      string
	UptimeS float64
	Bytes   int64
}

// Totals returns the bytes that ended workflows keep, and the uptime at the last end.
func (s *Store) Totals() (bytes int64, uptimeS float64, err error) {
	err = s.readers.QueryRow(`SELECT
		coalesce((SELECT value FROM settings WHERE name = 'ended_bytes'), 0),
		coalesce((SELECT max(ended_uptime_s) FROM workflows), 0)`).Scan(&bytes, &uptimeS)
	return bytes, uptimeS, err
}

// addBytes keeps a running total, since summing the table would slow the start.
func (tx *Tx) addBytes(bytes int64) error {
	return tx.exec(`INSERT INTO settings VALUES ('ended_bytes', ?1) ON CONFLICT DO UPDATE SET value = value + ?1`, bytes)
}

// OldestEnded lists ended workflows in the order in which they ended.
func (s *Store) OldestEnded(limit int) ([]Ended, error) {
	return collect(s.readers, func(rows *sql.Rows, e *Ended) error { return rows.Scan(&e.Seq, &e.ID, &e.UptimeS, &e.Bytes) },
		"SELECT seq, id, ended_uptime_s, bytes FROM workflows WHERE ended_uptime_s IS NOT NULL ORDER BY ended_uptime_s LIMIT ?", limit)
}

// Remove deletes an ended workflow. Its rows in the history stay.
func (tx *Tx) Remove(e Ended) error {
	for _, query := range []string{"DELETE FROM tasks WHERE " + ofWorkflow, "DELETE FROM definitions WHERE workflow = ?", "DELETE FROM workflows WHERE seq = ?"} {
		if err := tx.exec(query, e.Seq); err != nil {
			return err
		}
	}
	return tx.addBytes(-e.Bytes)
}
