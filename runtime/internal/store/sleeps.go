package store

import "database/sql"

// SetSleepOwed notes whether a node that has been removed has yet to be put to sleep.
func (tx *Tx) SetSleepOwed(name string, owed bool) error {
	if owed {
		return tx.exec("INSERT OR IGNORE INTO owed_sleeps VALUES (?)", name)
	}
	return tx.exec("DELETE FROM owed_sleeps WHERE name = ?", name)
}

// SleepsOwed lists those nodes by name.
func (s *Store) SleepsOwed() ([]string, error) {
	return collect(s.readers, func(rows *sql.Rows, name *string) error { return rows.Scan(name) }, "SELECT name FROM owed_sleeps ORDER BY name")
}
