package store

import (
	"log/slog"
	"path/filepath"
	"slices"
	"testing"

	"github.com/verge-runtime/verge/core/control"
)

func TestACheckpointReplacesTheOneBefore(t *testing.T) {
	s, err := Open(filepath.Join(t.TempDir(), "verge.db"), true, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for _, want := range []control.Checkpoint{
		{Day: 20_000, Spent: 1.5, On: []control.NodeOn{{Name: "vm", Session: "one", SinceS: 12.5}, {Name: "box", SinceS: 3}}},
		{Day: 20_001, Spent: 2},
	} {
		if err := s.Try(func(tx *Tx) error { return tx.SaveSpending(want) }); err != nil {
			t.Fatal(err)
		}
		got, err := s.Spending()
		if err != nil || got.Day != want.Day || got.Spent != want.Spent || !slices.Equal(got.On, want.On) {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
	}
}
