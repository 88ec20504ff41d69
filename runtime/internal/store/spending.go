package store

import (
	"fmt"
	"time"

	"github.com/verge-runtime/verge/core/control"
)

const dayS = 24 * 60 * 60

// Spending returns what paid nodes had cost at the last checkpoint. With none, that is nothing, on a day long past.
func (s *Store) Spending() (last control.Checkpoint, err error) {
	text, err := s.Setting(spending)
	var date string
	_, _ = fmt.Sscan(text, &date, &last.Spent) // there is none at first
	if day, err := time.Parse(time.DateOnly, date); err == nil {
		last.Day = int(day.Unix() / dayS)
	}
	return last, err
}

// SaveSpending stores a checkpoint.
func (tx *Tx) SaveSpending(c control.Checkpoint) error {
	date := time.Unix(int64(c.Day)*dayS, 0).UTC().Format(time.DateOnly)
	return Set(spending, fmt.Sprintln(date, c.Spent))(tx)
}
