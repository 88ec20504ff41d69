package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/verge-runtime/verge/core/journal"
)

// journalFile is written beside its path until the gateway has started, so that a start
// that fails leaves the earlier journals alone.
type journalFile struct {
	*os.File
	path string
}

func openJournal(path string) (*journalFile, error) {
	if old, err := os.Open(path); err == nil {
		defer old.Close()
		if start, err := io.ReadAll(io.LimitReader(old, int64(len(journal.Mark)))); err != nil || !strings.HasPrefix(journal.Mark, string(start)) {
			return nil, fmt.Errorf("%s is not a journal, so it will not be replaced", path)
		}
	}
	f, err := os.OpenFile(path+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	return &journalFile{f, path}, nil
}

// keep puts the journal at its path, and the one before at PATH.1.
func (j *journalFile) keep() error {
	if err := os.Rename(j.path, j.path+".1"); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return os.Rename(j.Name(), j.path)
}

func (j *journalFile) close() {
	_, _ = j.Close(), os.Remove(j.Name()) // the name has gone if it was kept
}
