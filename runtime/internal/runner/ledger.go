package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
)

// Ledger is a folder with a file for each running command that has no other record, such as a hook.
// Nothing in it is flushed: a crash of the machine ends the commands too.
type Ledger struct{ Dir string }

const ledgerFormat = 1

type ledgerEntry struct {
	Format int    `json:"format"`
	Handle Handle `json:"handle"`
}

// Add notes a command that is about to begin.
func (l Ledger) Add(attemptID string, handle Handle) error {
	text, err := json.Marshal(ledgerEntry{ledgerFormat, handle})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(l.Dir, attemptID), text, 0o600)
}

// Remove forgets one that has ended.
func (l Ledger) Remove(attemptID string) {
	_ = os.Remove(filepath.Join(l.Dir, attemptID)) // one that is left names no process
}

// Recover ends those that an earlier run of this program left, and returns when they are gone.
func (l Ledger) Recover(r *Runner) error {
	files, err := os.ReadDir(l.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("listing the commands that were left running: %w", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(l.Dir, file.Name()))
		if err != nil {
			return fmt.Errorf("ending a command that was left running: %w", err)
		}
		var entry ledgerEntry
		if json.Unmarshal(text, &entry) == nil && entry.Format == ledgerFormat { // if it was cut short, its command never began
			r.Recover(entry.Handle)
		}
		l.Remove(file.Name())
	}
	return nil
}
