package store

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
)

// IsDamage reports whether an error comes from a damaged database.
func IsDamage(err error) bool {
	return resultCode(err) == sqlite3.SQLITE_CORRUPT || resultCode(err) == sqlite3.SQLITE_NOTADB
}

// IsDatabaseError reports whether an error comes from SQLite, and not from what a record holds.
func IsDatabaseError(err error) bool { return resultCode(err) != 0 }

// Why work cannot be recorded. They name no path, as anyone may ask.
var (
	errDamaged    = errors.New("the database is damaged")
	errReplaced   = errors.New("the database has been removed or replaced under the gateway; restart the gateway")
	errStalled    = errors.New("the disk has not finished a write for a minute")
	errUnwritable = errors.New("the database cannot be written; the gateway's log says why")
)

// health is what the writer and the readers have met.
type health struct {
	file     File
	identity int64
	// repairable is false if a repair has just been put off, so that another start would do no better.
	repairable bool
	damaged    chan struct{}
	suspect    sync.Once

	mu           sync.Mutex
	holding      error // why records wait
	refusing     error // why the last commit failed
	writingSince time.Time
}

func newHealth(f File) *health {
	return &health{file: f, repairable: !f.has(suspectSuffix), damaged: make(chan struct{})}
}

// notice passes an error on. If that shows damage, it has the next start repair the database.
func (h *health) notice(err error) error {
	if IsDamage(err) && h.repairable {
		h.suspect.Do(func() {
			if h.file.Suspect() == nil {
				close(h.damaged)
			}
		})
	}
	return err
}

// Suspect has the next Prepare repair a database in which SQLite has met damage.
func (f File) Suspect() error { return durable.WriteFile(f.with(suspectSuffix), nil, 0o600) }

func (h *health) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

func (h *health) fault() (fault error, mayHavePassed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch cause := cmp.Or(h.holding, h.refusing); {
	case !h.writingSince.IsZero() && time.Since(h.writingSince) > time.Minute:
		return errStalled, false
	case cause == nil:
		return nil, false
	case IsDamage(cause):
		return errDamaged, false
	case isDiskFull(cause):
		return refusal.ErrDiskFull, h.holding == nil
	}
	return errUnwritable, h.holding == nil
}

// Damaged is closed when SQLite has met damage, which Prepare would repair.
func (s *Store) Damaged() <-chan struct{} { return s.health.damaged }

// Health says why work cannot be recorded, if it cannot. It writes only to see whether a fault has passed.
func (s *Store) Health() error {
	if statOf(string(s.file)).identity != s.health.identity {
		return errReplaced
	}
	fault, mayHavePassed := s.health.fault()
	if mayHavePassed && s.Try((*Tx).touch) == nil {
		return nil
	}
	return fault
}

// pool is connections that read, and tell of the damage that they meet.
type pool struct {
	*sql.DB
	health *health
}

type row struct {
	*sql.Row
	health *health
}

func (p pool) QueryRow(query string, args ...any) row {
	return row{p.DB.QueryRow(query, args...), p.health}
}

func (r row) Scan(targets ...any) error { return r.health.notice(r.Row.Scan(targets...)) }

// collect runs a query and reads each of its rows.
func collect[T any](p pool, read func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	all, err := readRows(p.DB, read, query, args...)
	if isOfJSON(err) {
		return nil, fmt.Errorf("%w: %w", ErrGarbled, err)
	}
	return all, p.health.notice(err)
}

// statisticsError is the failure of a write that nothing depends on. Damage that it meets holds up no other.
type statisticsError struct{ error }

func (e statisticsError) Unwrap() error { return e.error }

func ofStatistics(err error) error {
	if err == nil {
		return nil
	}
	return statisticsError{err}
}
