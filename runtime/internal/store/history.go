package store

import (
	"database/sql"

	"github.com/verge-runtime/verge/core/workflow"
)

// MaxHistoryRows is how many finished tasks the history keeps.
const MaxHistoryRows = 1_000_000

// AddHistory appends a row, and now and then drops the oldest.
func (tx *Tx) AddHistory(row *workflow.HistoryRow) error {
	line, err := encode(row)
	if err != nil {
		return err
	}
	seq, err := tx.insert("INSERT INTO history (row) VALUES (?)", line)
	if err != nil || seq%1000 != 0 {
		return err
	}
	return tx.exec("DELETE FROM history WHERE seq <= ?", seq-MaxHistoryRows)
}

// HistoryLine is one row of the history, as JSON.
type HistoryLine struct {
	Seq  int64
	JSON []byte
}

// History lists rows after the given Seq, oldest first.
func (s *Store) History(after int64, limit int) ([]HistoryLine, error) {
	return collect(s.readers, func(rows *sql.Rows, l *HistoryLine) error { return rows.Scan(&l.Seq, &l.JSON) },
		"SELECT seq, row FROM history WHERE seq > ? ORDER BY seq LIMIT ?", after, limit)
}
