package store

import (
	"context"
	"database/sql"
)

// Tx is the writer's connection, within a transaction. It prepares each statement once.
type Tx struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	// failed stops the rest of a transaction. After some errors SQLite has already rolled
	// back, and would commit each later statement by itself.
	failed  error
	wrote   bool // in this transaction
	last    mark
	witness *witness // may be nil

	historyRows int64 // 0 for MaxHistoryRows
}

func newTx(db *sql.DB, last mark, w *witness) (*Tx, error) {
	conn, err := db.Conn(context.Background())
	return &Tx{conn: conn, statements: map[string]*sql.Stmt{}, last: last, witness: w}, err
}

func (tx *Tx) run(query string, args ...any) (result sql.Result, err error) {
	if tx.failed == nil {
		result, tx.failed = tx.runPrepared(query, args...)
		tx.wrote = true
	}
	return result, tx.failed
}

func (tx *Tx) runPrepared(query string, args ...any) (sql.Result, error) {
	statement := tx.statements[query]
	if statement == nil {
		var err error
		statement, err = tx.conn.PrepareContext(context.Background(), query)
		if err != nil {
			return nil, err
		}
		tx.statements[query] = statement
	}
	return statement.Exec(args...)
}

func (tx *Tx) exec(query string, args ...any) error {
	_, err := tx.run(query, args...)
	return err
}

// insert returns the key of the new row.
func (tx *Tx) insert(query string, args ...any) (int64, error) {
	result, err := tx.run(query, args...)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

func (tx *Tx) commit(batch []pending) error {
	tx.failed = nil
	err := tx.exec("BEGIN IMMEDIATE")
	tx.wrote = false
	for i := 0; i < len(batch) && err == nil; i++ {
		err = batch[i].change(tx)
	}
	numbered := tx.wrote && tx.witness != nil
	next := mark{tx.last.Lineage, tx.last.Number + 1}
	if err == nil && numbered {
		err = tx.exec("INSERT INTO last_commit VALUES (1, ?1) ON CONFLICT DO UPDATE SET mark = ?1", seal(next))
	}
	if err == nil {
		err = tx.failed // which a change may have kept to itself
	}
	if err == nil {
		_, err = tx.runPrepared("COMMIT")
	}
	if err != nil {
		_, _ = tx.runPrepared("ROLLBACK") // SQLite may have done so already
		return err
	}
	if numbered {
		tx.last = next
		_ = tx.witness.write(next) // one that is behind does no harm
	}
	return nil
}

// touch has a transaction write, though it changes nothing.
func (tx *Tx) touch() error {
	tx.wrote = true
	return nil
}

// close is followed by closing the database, which reports what matters.
func (tx *Tx) close() {
	for _, statement := range tx.statements {
		_ = statement.Close()
	}
	_ = tx.conn.Close()
}
