package store

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDeletedRowsGiveTheirSpaceBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	s, err := Open(path, true, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for _, change := range []Change{Set("large", strings.Repeat("x", 8<<20)), Set("last", strings.Repeat("y", 50_000)), Set("large", "")} {
		if err := s.Try(change); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.Shrink(); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{path, path + "-wal"} {
		info, err := os.Stat(file)
		if err != nil || info.Size() > 200_000 {
			t.Errorf("%s: %+v, %v", file, info, err)
		}
	}
	last, err := s.Setting("last")
	if err != nil || last != strings.Repeat("y", 50_000) {
		t.Errorf("what stays has changed: %v", err)
	}
}
