package store

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
)

// DamageError says what is wrong with a database, and the ways out.
type DamageError struct {
	File  File
	Cause string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("the database %s is damaged: %s. Nothing has been deleted. With the gateway stopped, run `verge restore FILE --data %s` if you have a backup, "+
		"or else `verge repair --data %[3]s`, which keeps every record that can be read", e.File, e.Cause, filepath.Dir(e.File.dir()))
}

// checkedAtStart is the size up to which every start checks a whole database. In a larger one, damage shows when it is met.
const checkedAtStart = 2 << 20

// Prepare makes a stopped database fit to Open, or returns a *DamageError. It repairs damage by itself unless
// that would lose part of the site's set-up, which only the operator can bring back. Afterwards, see Loss.
func (f File) Prepare(usedBefore bool, log *slog.Logger) error {
	e, v, err := f.settleFiles(usedBefore, log)
	if err != nil || e.isFirstStart() {
		return err
	}
	if v.unusable != "" && e.db.bytes == 0 {
		return &DamageError{f, v.unusable}
	}
	if v.unusable == "" && !f.has(suspectSuffix) {
		if e.db.bytes > checkedAtStart && !f.has(lossSuffix) {
			return nil
		}
		err := f.Check()
		if _, damaged := errors.AsType[*DamageError](err); !damaged {
			return err
		}
	}
	log.Warn("the database is damaged; copying what can be read into a new one", "file", f)
	salvage, err := f.draft()
	defer os.Remove(f.with(draftSuffix))
	switch {
	case isDiskFull(err) && v.unusable == "":
		log.Error("there is no room to repair the database, so it is used as it is; free some space and restart the gateway", "needs_bytes", e.db.bytes)
		return nil
	case err != nil:
		return &DamageError{f, "repairing it: " + err.Error()}
	case v.unusable != "" && salvage.Rows == 0:
		return &DamageError{f, v.unusable}
	case len(salvage.lostOf(setUp)) > 0:
		return &DamageError{f, "records of " + strings.Join(salvage.lostOf(setUp), ", ") + " cannot be read"}
	}
	if err := f.adopt(salvage, e); err != nil {
		return err
	}
	log.Warn("the database has been repaired; the card may be failing", "damaged_tables", salvage.Damaged, "old_database", salvage.SetAside)
	return nil
}

// Repair puts a new database in the place of a stopped one, with every record that can be read.
func (f File) Repair() (*Salvage, error) {
	e, _, err := f.settleFiles(true, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	salvage, err := f.draft()
	defer os.Remove(f.with(draftSuffix))
	if err != nil {
		return nil, fmt.Errorf("repairing %s: %w", f, err)
	}
	return salvage, f.adopt(salvage, e)
}

// settleFiles notes any loss that the files show, and takes away a log that would spoil the database.
func (f File) settleFiles(usedBefore bool, log *slog.Logger) (e *evidence, v verdict, err error) {
	if _, err := f.finishRepair(); err != nil {
		return nil, v, err
	}
	e, err = f.gather(usedBefore)
	if err == nil && e.db.bytes > 0 && e.judge().unusable != "" && e.isWitnessed() { // so the spare is of this very file
		if err := f.useSpare(); err != nil {
			return nil, v, fmt.Errorf("repairing %s: %w", f, err)
		}
		e, err = f.gather(usedBefore)
	}
	if err != nil {
		return nil, v, fmt.Errorf("reading %s: %w", f, err)
	}
	v = e.judge()
	if v.loss != "" {
		if err := f.NoteLoss(v.loss, e.lastSign()); err != nil {
			return nil, v, err
		}
	}
	if e.wal.bytes == 0 { // reading beside even an empty log takes room, for its index
		return e, v, errors.Join(removeIfThere(f.with(indexSuffix)), removeIfThere(f.with(walSuffix)))
	}
	if !v.staleLog {
		return e, v, nil
	}
	aside := &datadir.Aside{StateDir: f.dir(), Cause: "stale-log"}
	err = errors.Join(removeIfThere(f.with(indexSuffix)), aside.Move(f.with(walSuffix), filepath.Base(f.with(walSuffix))))
	log.Warn("the write-ahead log does not fit the database, and has been set aside", "folder", aside.Path)
	return e, v, err
}

// adopt puts a draft in the database's place. Once it has its new name, a start would finish the job.
func (f File) adopt(salvage *Salvage, e *evidence) (err error) {
	if lost := salvage.lostOf(work, setUp); len(lost) > 0 {
		err = f.NoteLoss("the database was repaired, and has lost records of "+strings.Join(lost, ", "), e.lastSign())
	} else if e.judge().unusable != "" {
		err = f.NoteLoss("the database was repaired, and could not show that it had every commit", e.lastSign())
	}
	if err != nil {
		return err
	}
	if err := errors.Join(os.Rename(f.with(draftSuffix), f.with(rebuiltSuffix)), durable.Sync(f.dir())); err != nil {
		return err
	}
	salvage.SetAside, err = f.finishRepair()
	return err
}

// finishRepair returns where it has put the old database.
func (f File) finishRepair() (string, error) {
	if !f.has(rebuiltSuffix) {
		return "", nil
	}
	aside := &datadir.Aside{StateDir: f.dir(), Cause: "damaged-database"}
	if err := f.SetAside(aside); err != nil {
		return "", err
	}
	return aside.Path, errors.Join(os.Rename(f.with(rebuiltSuffix), string(f)), durable.Sync(f.dir()))
}

// Examine changes nothing. It returns a *DamageError if a stopped database is damaged, and otherwise
// why its next start will count records as lost, if it will.
func (f File) Examine() (loss string, err error) {
	e, err := f.gather(true)
	if err != nil {
		return "", err
	}
	v := e.judge()
	if v.unusable != "" {
		return "", &DamageError{f, v.unusable}
	}
	noted, err := f.Loss()
	if err != nil {
		return "", err
	}
	if noted != nil {
		v.loss = noted.Cause
	}
	if v.staleLog || e.wal.bytes == 0 {
		return v.loss, f.check(f.readWithoutLog())
	}
	return v.loss, f.Check()
}
