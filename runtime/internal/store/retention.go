package store

import "database/sql"

// Ended is a workflow that retention may remove.
type Ended struct {
	Seq     int64
	ID      string
	UptimeS float64
	Bytes   int64
}

// EndedBytes returns what the ended workflows keep.
func (s *Store) EndedBytes() (bytes int64, err error) {
	err = s.readers.QueryRow("SELECT coalesce((SELECT value FROM settings WHERE name = 'ended_bytes'), 0)").Scan(&bytes)
	return bytes, err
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

// Remove deletes ended workflows. Their rows in the history stay.
func (tx *Tx) Remove(workflows []Ended) error {
	var bytes int64
	var uptimeS float64
	for _, w := range workflows {
		for _, query := range []string{"DELETE FROM tasks WHERE " + ofWorkflow, "DELETE FROM definitions WHERE workflow = ?", "DELETE FROM kept WHERE workflow = ?", "DELETE FROM workflows WHERE seq = ?"} {
			if err := tx.exec(query, w.Seq); err != nil {
				return err
			}
		}
		bytes += w.Bytes
		uptimeS = max(uptimeS, w.UptimeS)
	}
	// Theirs may have been the only record of the uptime.
	if err := tx.SaveUptime(uptimeS); err != nil {
		return err
	}
	return tx.addBytes(-bytes)
}
