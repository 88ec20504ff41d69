package store

import (
	"errors"
	"log/slog"
	"slices"
	"syscall"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// writer decides the fate of each change when a batch fails.
type writer struct {
	tx     *Tx
	log    *slog.Logger
	health *health

	held     []pending // records that wait for a fault to pass, in their order
	fault    error     // why they wait
	failures int       // rounds in a row that have left any waiting
}

// commit tries the records that are held, and then the changes that have been queued since.
func (w *writer) commit(queued []pending) {
	batch := append(w.held, queued...)
	w.held = nil
	w.settle(batch)
	if len(w.held) == 0 {
		if w.failures > 0 {
			w.log.Info("the database can be written again")
			w.health.update(func() { w.health.holding = nil })
		}
		w.failures = 0
		return
	}
	w.health.update(func() { w.health.holding = w.fault })
	w.failures++
	if w.failures == 1 {
		w.log.Error("cannot write to the database; tasks wait until it can be written", "error", w.fault)
	}
}

// settle commits, holds or fails each change of a batch.
func (w *writer) settle(batch []pending) {
	if len(batch) == 0 {
		return
	}
	if len(w.held) > 0 && slices.ContainsFunc(batch, isRecord) {
		records, tries := partition(batch)
		w.held = append(w.held, records...) // no record overtakes another
		w.settle(tries)
		return
	}
	err := w.try(batch)
	switch {
	case err == nil:
		for _, p := range batch {
			p.after(nil)
		}
	case isTransient(err):
		w.settleApart(batch, err)
	case len(batch) > 1:
		// Halving finds the change that is to blame in a few commits, however long the batch.
		w.settle(batch[:len(batch)/2])
		w.settle(batch[len(batch)/2:])
	default:
		w.log.Error("dropped a change that the database cannot take", "error", err)
		batch[0].after(err)
	}
}

// try commits a batch, and keeps the store's health up to date.
func (w *writer) try(batch []pending) error {
	h := w.health
	h.update(func() { h.writingSince = time.Now() })
	err := h.notice(w.tx.commit(batch))
	h.update(func() {
		h.writingSince = time.Time{}
		if isTransient(err) || err == nil && w.tx.wrote && !IsDamage(h.refusing) {
			h.refusing = err
		}
	})
	return err
}

// settleApart follows a fault that may pass. A change that may be refused goes alone: it may
// be the one that is too large for the disk, or the one that makes room on it.
func (w *writer) settleApart(batch []pending, fault error) {
	records, tries := partition(batch)
	switch {
	case len(tries) == 0:
		w.held = records
		w.fault = fault
	case len(batch) == 1:
		batch[0].after(fault)
	default:
		w.settle(records)
		for _, p := range tries {
			w.settle([]pending{p})
		}
	}
}

// abandon fails the records that are still held.
func (w *writer) abandon() {
	for _, p := range w.held {
		p.after(w.fault)
	}
}

func isRecord(p pending) bool { return p.mustStick }

func partition(batch []pending) (records, tries []pending) {
	for _, p := range batch {
		if isRecord(p) {
			records = append(records, p)
		} else {
			tries = append(tries, p)
		}
	}
	return records, tries
}

// isTransient reports whether an error comes from the state of the machine, and not from the change.
// Damage counts as that: to drop a record and go on would let later ones overtake it.
func isTransient(err error) bool {
	if IsDamage(err) {
		_, expendable := errors.AsType[statisticsError](err)
		return !expendable
	}
	switch resultCode(err) {
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL,
		sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY:
		return true
	}
	return isDiskFull(err) || errors.Is(err, syscall.EIO)
}

func isDiskFull(err error) bool {
	return resultCode(err) == sqlite3.SQLITE_FULL || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// resultCode returns SQLite's primary code, or 0 for an error from elsewhere.
func resultCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}
