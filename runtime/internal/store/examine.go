package store

import (
	"database/sql"
	"fmt"
	"os"
	"time"

	"github.com/verge-runtime/verge/core/timetable"
)

// evidence is what the files of a stopped database show.
type evidence struct {
	usedBefore bool // the data folder shows that a gateway has run in it
	db, wal    fileStat

	// alone is the database without its log, which cannot be read if a checkpoint was cut short.
	alone, withLog           view
	firstInLog, highestInLog uint64

	witnesses   int
	testimonies []testimony // those that are intact
}

// view is what SQLite makes of the files.
type view struct {
	mark    mark
	version int
	damage  error
}

// verdict is what follows from the evidence.
type verdict struct {
	unusable string // why nothing can be read, if so
	staleLog bool   // the log is not this database's, and would spoil it
	loss     string // why records may be missing, if so
}

func (f File) gather(usedBefore bool) (*evidence, error) {
	e := &evidence{usedBefore: usedBefore, db: statOf(string(f)), wal: statOf(f.with(walSuffix))}
	for _, path := range f.witnesses() {
		e.witnesses++
		data, _ := os.ReadFile(path) // one that cannot be read proves nothing
		if t, intact := unseal[testimony](data); intact && t.Format == witnessFormat {
			e.testimonies = append(e.testimonies, t)
		}
	}
	if e.db.bytes == 0 || e.isFirstStart() { // SQLite would delete the log of an empty database
		return e, nil
	}
	var err error
	e.alone, err = viewOf(f.readWithoutLog())
	e.withLog = e.alone
	if err == nil && e.wal.bytes > 0 {
		e.withLog, err = viewOf(f.read())
	}
	known := e.withLog.mark
	if known.Number == 0 {
		known = e.alone.mark
	}
	if known.Number == 0 && len(e.testimonies) > 0 {
		known = e.testimonies[0].Mark
	}
	if err == nil && known != (mark{}) {
		e.firstInLog, e.highestInLog, err = marksInLog(f.with(walSuffix), known)
	}
	return e, err
}

func viewOf(db *sql.DB) (v view, err error) {
	defer db.Close()
	v.mark, v.version, err = readMark(db)
	if IsDamage(err) {
		return view{damage: err}, nil
	}
	return v, err
}

// isFirstStart allows for one that was cut short, before the schema had left the log.
func (e *evidence) isFirstStart() bool {
	return !e.usedBefore && e.witnesses == 0 && e.db.bytes <= pageBytes
}

func (e *evidence) judge() (v verdict) {
	if e.isFirstStart() {
		return v
	}
	v.staleLog = e.isLogStale()
	seen := e.withLog
	if v.staleLog {
		seen = e.alone
	}
	switch {
	case e.db.identity == 0:
		v.unusable = "it is missing"
	case seen.damage != nil:
		v.unusable = seen.damage.Error()
	case seen.version == 0:
		v.unusable = "it is empty"
	default:
		v.loss = e.loss(seen.mark, v.staleLog)
	}
	return v
}

func (e *evidence) isLogStale() bool {
	switch alone := e.alone.mark.Number; {
	case e.wal.bytes == 0 || e.db.bytes == 0:
		return false
	case e.db.isUnpacked() && !e.wal.isUnpacked() && e.wal.born.Before(e.db.born) && !e.isWitnessed():
		return true // a backup has been unpacked beside it
	case e.alone.damage != nil:
		return false
	case e.withLog.damage != nil:
		return alone > 0 && alone >= e.highestInLog // it has nothing to add
	default:
		return e.withLog.mark.Number < alone || e.firstInLog > alone+1
	}
}

// isWitnessed reports whether the database is the very file that the last gateway wrote.
func (e *evidence) isWitnessed() bool {
	return e.witnesses == 1 && len(e.testimonies) == 1 && e.testimonies[0].Identity == e.db.identity
}

func (e *evidence) loss(last mark, staleLog bool) string {
	const isCopy = "the database is a copy, as from a backup, so more may have happened than it shows"
	// The last commit in the log may have been cut short. But it began only once the one before was on the disk.
	proven := max(e.highestInLog, 1) - 1
	for _, t := range e.testimonies {
		if t.Identity != e.db.identity || t.Mark.Number > 0 && last.Number > 0 && t.Mark.Lineage != last.Lineage {
			return isCopy
		}
		proven = max(proven, t.Mark.Number)
	}
	switch {
	case e.witnesses > 1, e.witnesses == 0 && last.Number > 0, !e.isWitnessed() && e.db.isUnpacked():
		return isCopy
	case proven > last.Number:
		return fmt.Sprintf("the database has lost its last %d commits: it is an old copy, or its write-ahead log was damaged or removed", proven-last.Number)
	case staleLog && !e.isWitnessed():
		return "the write-ahead log did not belong to the database"
	}
	return ""
}

// lastSign is the latest time at which a gateway is known to have written. The clock may since have gone back.
func (e *evidence) lastSign() time.Time {
	last := timetable.Later(e.db.modified, e.wal.modified)
	for _, t := range e.testimonies {
		last = timetable.Later(last, time.UnixMicro(t.AtUS))
	}
	return last
}
