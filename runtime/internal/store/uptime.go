package store

// The gateway's uptime, summed over restarts, is the clock of retention and expiry. It is read
// from the workflows' own rows, so that keeping it costs no write of its own.

// UptimeS returns the greatest uptime that has ever been stored.
func (s *Store) UptimeS() (uptimeS float64, err error) {
	err = s.readers.QueryRow(`SELECT max(
		coalesce((SELECT value FROM settings WHERE name = 'uptime_s'), 0),
		coalesce((SELECT max(ended_uptime_s) FROM workflows), 0),
		coalesce((SELECT max(admitted_uptime_s) FROM workflows INDEXED BY workflows_by_end WHERE ended_uptime_s IS NULL), 0))`).Scan(&uptimeS)
	return uptimeS, err
}

// SaveUptime stores an uptime, unless a greater one has been saved.
func (tx *Tx) SaveUptime(uptimeS float64) error {
	return tx.exec("INSERT INTO settings VALUES ('uptime_s', ?1) ON CONFLICT DO UPDATE SET value = ?1 WHERE value < ?1", uptimeS)
}
