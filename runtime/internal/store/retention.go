package store

import (
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/verge-runtime/verge/runtime/api"
)

// Ended is a workflow that retention may remove.
type Ended struct {
	Seq     int64
	ID      string
	UptimeS float64
}

// OldestEnded lists ended workflows in the order in which they ended.
func (s *Store) OldestEnded(limit int) ([]Ended, error) {
	return collect(s.readers, func(rows *sql.Rows, e *Ended) error { return rows.Scan(&e.Seq, &e.ID, &e.UptimeS) },
		"SELECT seq, id, ended_uptime_s FROM workflows WHERE ended_uptime_s IS NOT NULL ORDER BY ended_uptime_s LIMIT ?", limit)
}

// Retained is an ended workflow with all that it keeps.
type Retained struct {
	Ended
	Kept
	Name                  string
	State                 api.State
	Taken                 bool // its results have been fetched or published
	LogBytes, RecordBytes int64
}

// RetainedAfter lists some of the ended workflows whose Seq is above a given one, in that order.
func (s *Store) RetainedAfter(seq int64) ([]Retained, error) {
	return collect(s.readers, func(rows *sql.Rows, r *Retained) error {
		var t keptText
		err := rows.Scan(&r.Seq, &r.ID, &r.UptimeS, &r.Name, &r.State, &r.Taken, &r.LogBytes, &r.RecordBytes, &t.results, &t.own, &t.intermediates)
		if err == nil {
			r.Kept, err = t.parse()
		}
		if err != nil {
			return fmt.Errorf("reading what workflow %s keeps: %w", r.ID, err)
		}
		return nil
	}, `SELECT seq, id, ended_uptime_s, name, state, taken, bytes, record_bytes, results, own, intermediates
		FROM workflows NOT INDEXED LEFT JOIN kept ON workflow = seq WHERE seq > ? AND ended_uptime_s IS NOT NULL ORDER BY seq LIMIT 500`, seq)
}

// recordBytes is an expression for about what the database spends on a row of workflows, with its tasks and its definition.
const recordBytes = `400 + coalesce((SELECT octet_length(text) + octet_length(params) + octet_length(coalesce(files, '')) FROM definitions WHERE workflow = seq), 0)
	+ (SELECT coalesce(sum(octet_length(status) + 100), 0) FROM tasks WHERE tasks.id BETWEEN seq << 20 AND (seq << 20 | 0xfffff))`

// MarkTaken notes that a workflow's results have been fetched or published, unless it has been retried since.
func (tx *Tx) MarkTaken(w *Workflow) error {
	return tx.exec("UPDATE workflows SET taken = 1 WHERE seq = ? AND ended_us = ? AND NOT taken", w.Seq, w.EndedAt.UnixMicro())
}

// Removal is something that retention took from a workflow before its time. It is kept as JSON.
type Removal struct {
	What   api.Part          `json:"what"`
	Reason api.RemovalReason `json:"reason"`
	Bytes  int64             `json:"bytes"`
	At     time.Time         `json:"at"`
}

var forgetPart = map[api.Part]string{
	api.Results:       "UPDATE kept SET results = '' WHERE workflow = ?",
	api.OwnFiles:      "UPDATE kept SET own = '' WHERE workflow = ?",
	api.Intermediates: "UPDATE kept SET intermediates = '' WHERE workflow = ?",
	api.Logs:          "UPDATE workflows SET bytes = 0 WHERE seq = ?",
}

// RemovePart has a workflow's record say what it has lost, and no longer name that.
func (tx *Tx) RemovePart(workflow int64, r Removal) error {
	note, err := encode(r)
	if err == nil && forgetPart[r.What] != "" {
		err = tx.exec(forgetPart[r.What], workflow)
	}
	return errors.Join(err, tx.exec("UPDATE workflows SET removed = json_insert(removed, '$[#]', json(?)) WHERE seq = ?", note, workflow))
}

// Remove deletes ended workflows. Their rows in the history stay.
func (tx *Tx) Remove(workflows []Ended) error {
	var uptimeS float64
	for _, w := range workflows {
		for _, query := range []string{"DELETE FROM tasks WHERE " + ofWorkflow, "DELETE FROM definitions WHERE workflow = ?", "DELETE FROM kept WHERE workflow = ?", "DELETE FROM workflows WHERE seq = ?"} {
			if err := tx.exec(query, w.Seq); err != nil {
				return err
			}
		}
		uptimeS = max(uptimeS, w.UptimeS)
	}
	// Theirs may have been the only record of the uptime.
	return tx.SaveUptime(uptimeS)
}

// PublishedEntry is a Publication, with the workflow that made it. That has a Seq of 0 if its record has gone.
type PublishedEntry struct {
	Publication
	Workflow     Ended
	IsUnfinished bool
}

// EachPublished visits the entries of all published folders, oldest first in each. Visit must not use the store.
func (s *Store) EachPublished(visit func(PublishedEntry)) error {
	_, err := collect(s.readers, func(rows *sql.Rows, _ *struct{}) error {
		var p PublishedEntry
		var content []byte
		err := rows.Scan(&p.Folder, &p.Entry, &p.Bytes, &content, &p.Workflow.Seq, &p.Workflow.ID, &p.Workflow.UptimeS, &p.IsUnfinished)
		if err == nil {
			p.Content, err = onlyRef(content)
		}
		if err != nil {
			return fmt.Errorf("reading the published entry %s/%s: %w", p.Folder, p.Entry, err)
		}
		visit(p)
		return nil
	}, `SELECT folder, entry, published.bytes, content, coalesce(seq, 0), coalesce(id, ''), coalesce(ended_uptime_s, 0), seq IS NOT NULL AND ended_uptime_s IS NULL
		FROM published LEFT JOIN workflows ON id = substr(entry, instr(entry, '_') + 1)`)
	return err
}
