package store

import (
	"database/sql"
	"path/filepath"
	"slices"
	"testing"
)

func TestMigrationsApplyOnceAndWhole(t *testing.T) {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const add = "INSERT INTO settings VALUES ('added', 1)"
	state := func() (version, rows int) {
		if err := db.QueryRow("SELECT user_version, (SELECT count(*) FROM settings) FROM pragma_user_version").Scan(&version, &rows); err != nil {
			t.Fatal(err)
		}
		return version - len(migrations), rows
	}
	for _, step := range []struct {
		later         []string
		fails         bool
		version, rows int
	}{
		{nil, false, 0, 0},
		{[]string{add, "not SQL"}, true, 0, 0},
		{[]string{add}, false, 1, 1},
		{[]string{add}, false, 1, 1},
		{nil, true, 1, 1}, // an older program
	} {
		err := migrate(db, slices.Concat(migrations, step.later))
		if version, rows := state(); (err != nil) != step.fails || version != step.version || rows != step.rows {
			t.Errorf("with %q: error %v, %d versions on, %d rows", step.later, err, version, rows)
		}
	}
}
