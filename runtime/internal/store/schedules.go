package store

import (
	"database/sql"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/verge-runtime/verge/runtime/api"
)

// Schedule is a workflow that is kept, to be run at its times.
type Schedule struct {
	Name     string
	FolderID string // of its own files
	Definition
	ScheduleState
}

// ScheduleState is kept as JSON, so its fields are only ever added to.
type ScheduleState struct {
	api.Tally
	Paused bool `json:"paused,omitzero"`
	// Through is the time up to which every run has been started or accounted for.
	Through time.Time `json:"through"`
	// Leap is the last long stretch that was missed, in case the clock was wrong about it.
	Leap api.Gap `json:"leap,omitzero"`
}

// Schedules lists them by name.
func (s *Store) Schedules() ([]Schedule, error) {
	return collect(s.readers, func(rows *sql.Rows, c *Schedule) error {
		var params, state []byte
		if err := rows.Scan(&c.Name, &c.FolderID, &c.Text, &params, &state); err != nil {
			return err
		}
		return errors.Join(json.Unmarshal(params, &c.Params), json.Unmarshal(state, &c.ScheduleState))
	}, "SELECT name, folder, text, params, state FROM schedules JOIN schedule_states USING (name) ORDER BY name")
}

// SaveSchedule adds a schedule, or replaces the one of its name.
func (tx *Tx) SaveSchedule(c *Schedule) error {
	params, err := encode(c.Params)
	if err != nil {
		return err
	}
	return errors.Join(tx.exec("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?)", c.Name, c.FolderID, c.Text, params), tx.SaveScheduleState(c.Name, &c.ScheduleState))
}

// SaveScheduleState stores how far a schedule has come.
func (tx *Tx) SaveScheduleState(name string, state *ScheduleState) error {
	text, err := encode(state)
	if err != nil {
		return err
	}
	return tx.exec("INSERT OR REPLACE INTO schedule_states VALUES (?, ?)", name, text)
}

// DeleteSchedule leaves its runs as they are.
func (tx *Tx) DeleteSchedule(name string) error {
	return errors.Join(tx.exec("DELETE FROM schedules WHERE name = ?", name), tx.exec("DELETE FROM schedule_states WHERE name = ?", name))
}
