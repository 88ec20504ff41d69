package store

import (
	"bytes"
	"database/sql"
	"errors"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/verge-runtime/verge/internal/durable"
)

// The first page and those of the schema say where every table is, so without one of them no record could be
// found. They change only in a migration, apart from counts that a repair can do without. A spare copy is kept.

type spare struct {
	Format int         `json:"format"`
	Pages  []sparePage `json:"pages"`
}

type sparePage struct {
	Number  int64  `json:"number"`
	Content []byte `json:"content"`
}

// withoutCounts clears the parts of the file's header that give its size, its free pages and how often it has changed.
func (p sparePage) withoutCounts() sparePage {
	if p.Number == 1 {
		p.Content = bytes.Clone(p.Content)
		clear(p.Content[24:40])
		clear(p.Content[92:100])
	}
	return p
}

// keepSpare writes nothing if the copy is right.
func (f File) keepSpare(db *sql.DB) error {
	pages, err := readRows(db, func(rows *sql.Rows, p *sparePage) error {
		err := rows.Scan(&p.Number, &p.Content)
		if err == nil {
			*p = p.withoutCounts()
		}
		return err
	}, "SELECT pgno, data FROM dbstat CROSS JOIN sqlite_dbpage ON pgno = pageno WHERE name = 'sqlite_schema' ORDER BY pgno")
	if err != nil {
		return err
	}
	text, err := encode(spare{Format: 1, Pages: pages})
	if old, _ := os.ReadFile(f.with(spareSuffix)); err != nil || string(old) == text {
		return err
	}
	return durable.WriteFile(f.with(spareSuffix), []byte(text), 0o600)
}

// useSpare writes over those pages that differ from their copies. The database must then be rebuilt.
func (f File) useSpare() error {
	var kept spare
	text, _ := os.ReadFile(f.with(spareSuffix))
	if json.Unmarshal(text, &kept) != nil || kept.Format != 1 {
		return nil //nolint:nilerr // the repair does without
	}
	file, err := os.OpenFile(string(f), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	for _, page := range kept.Pages {
		size := int64(len(page.Content))
		found := sparePage{page.Number, make([]byte, size)}
		if size < pageBytes || page.Number < 1 {
			continue
		}
		_, _ = file.ReadAt(found.Content, (page.Number-1)*size) // what cannot be read differs
		if bytes.Equal(found.withoutCounts().Content, page.Content) {
			continue
		}
		if err := f.Suspect(); err != nil {
			return err
		}
		_, err := file.WriteAt(page.Content, (page.Number-1)*size)
		if err := errors.Join(err, file.Sync()); err != nil {
			return err
		}
	}
	return nil
}
