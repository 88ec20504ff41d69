package store

import (
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/verge-runtime/verge/runtime/internal/datadir"
)

// File is the absolute path of a database. Its methods work on the files, and not through a Store.
type File string

// FileIn returns the database of a state folder.
func FileIn(stateDir string) File { return File(filepath.Join(stateDir, "verge.db")) }

// What lies beside a database is named by these endings. The first three are SQLite's.
const (
	walSuffix     = "-wal"
	indexSuffix   = "-shm"
	journalSuffix = "-journal"
	witnessSuffix = "-witness-"   // and an id
	spareSuffix   = "-spare"      // a copy of the pages that hold the schema
	lossSuffix    = "-loss"       // a Loss that has yet to be taken into account
	suspectSuffix = "-suspect"    // SQLite has met damage
	draftSuffix   = "-rebuilding" // a repair's work so far
	rebuiltSuffix = "-rebuilt"    // a whole database, which is to take this one's place
)

func (f File) with(suffix string) string { return string(f) + suffix }

func (f File) dir() string { return filepath.Dir(string(f)) }

func (f File) has(suffix string) bool {
	_, err := os.Lstat(f.with(suffix))
	return err == nil
}

func (f File) witnesses() (paths []string) {
	entries, _ := os.ReadDir(f.dir()) // opening the database reports what is wrong with its folder
	for _, e := range entries {
		if path := filepath.Join(f.dir(), e.Name()); strings.HasPrefix(path, f.with(witnessSuffix)) {
			paths = append(paths, path)
		}
	}
	return paths
}

// SetAside moves the database away, with all that belongs to it.
func (f File) SetAside(aside *datadir.Aside) error {
	// The database goes first, so that it is never found without its log.
	paths := []string{string(f), f.with(walSuffix), f.with(indexSuffix), f.with(journalSuffix), f.with(spareSuffix), f.with(suspectSuffix)}
	for _, path := range append(paths, f.witnesses()...) {
		if err := aside.Move(path, filepath.Base(path)); err != nil {
			return err
		}
	}
	return nil
}

// connect opens no file until the first query.
func (f File) connect(connections int, query url.Values) *sql.DB {
	query["_pragma"] = append(query["_pragma"], "busy_timeout(10000)", "cache_size(-1024)", "temp_store(MEMORY)")
	db, _ := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: string(f), RawQuery: query.Encode()}).String()) // fails only for an unknown driver
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

// read changes neither the database nor its log, not even when it is closed.
func (f File) read(pragmas ...string) *sql.DB {
	if !f.has(walSuffix) { // so nothing has it open
		return f.readWithoutLog(pragmas...)
	}
	return f.connect(1, url.Values{"mode": {"ro"}, "_pragma": pragmas})
}

func (f File) readWithoutLog(pragmas ...string) *sql.DB {
	return f.connect(1, url.Values{"mode": {"ro"}, "immutable": {"1"}, "_pragma": pragmas})
}

// fileStat is the zero value for a file that is not there.
type fileStat struct {
	bytes          int64
	born, modified time.Time
	// identity stays while a file is written or renamed, and differs in a copy. It is the time of birth where
	// that is kept, since a file that replaces another is often given its inode.
	identity int64
}

func statOf(path string) fileStat {
	info, err := os.Stat(path)
	if err != nil {
		return fileStat{}
	}
	stat := fileStat{bytes: info.Size(), born: birthOf(path, info), modified: info.ModTime()}
	stat.identity = stat.born.UnixNano()
	if stat.born.IsZero() {
		stat.identity = int64(info.Sys().(*syscall.Stat_t).Ino)
	}
	return stat
}

// isUnpacked is true of a file that tar or the like has made, and nothing has written since.
func (s fileStat) isUnpacked() bool { return s.born.After(s.modified) }

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
