package store

import (
	"database/sql"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Before version 3, files lay in a folder for each workflow and schedule, and no row named their content.

// HasOldFiles reports whether any may have yet to be moved to the blob store.
func (s *Store) HasOldFiles() (has bool, err error) {
	err = s.readers.QueryRow("SELECT EXISTS (SELECT 1 FROM settings WHERE name = 'old_files')").Scan(&has)
	return has, err
}

// ForgetOldFiles notes that all have been moved.
func (tx *Tx) ForgetOldFiles() error { return tx.exec("DELETE FROM settings WHERE name = 'old_files'") }

// IsUpgraded reports whether a workflow's rows name its content.
func (s *Store) IsUpgraded(workflow int64) (is bool, err error) {
	err = s.readers.QueryRow("SELECT files IS NOT NULL FROM definitions WHERE workflow = ?", workflow).Scan(&is)
	return is, err
}

// UpgradeWorkflow names a workflow's own files. An ended one no longer counts the bytes that have left its folder.
func (tx *Tx) UpgradeWorkflow(w *Workflow, own []tree.Entry, movedBytes int64) error {
	err := tx.exec("UPDATE definitions SET files = ? WHERE workflow = ?", formatEntries(own), w.Seq)
	if err != nil || !w.State.Ended() {
		return err
	}
	return tx.exec("UPDATE workflows SET bytes = max(bytes - ?, 0) WHERE seq = ?", movedBytes, w.Seq)
}

// OldFolder returns the name of the folder that a schedule once had, and whether its row now names its content.
func (s *Store) OldFolder(schedule string) (folder string, isUpgraded bool, err error) {
	err = s.readers.QueryRow("SELECT folder, files IS NOT NULL FROM schedules WHERE name = ?", schedule).Scan(&folder, &isUpgraded)
	return folder, isUpgraded, err
}

// OldPublications lists those whose rows do not name their content.
func (s *Store) OldPublications() ([]Publication, error) {
	return collect(s.readers, func(rows *sql.Rows, p *Publication) error {
		return rows.Scan(&p.Folder, &p.Entry, &p.Bytes, &p.UntilUptimeS, &p.LimitBytes)
	}, "SELECT folder, entry, bytes, until_uptime_s, limit_bytes FROM published WHERE content IS NULL")
}
