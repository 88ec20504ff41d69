package store

import (
	"context"
	"database/sql"
)

// Tx is the writer's connection, within a transaction. It prepares each statement once.
type Tx struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

func newTx(db *sql.DB) (*Tx, error) {
	conn, err := db.Conn(context.Background())
	return &Tx{conn, map[string]*sql.Stmt{}}, err
}

func (tx *Tx) run(query string, args ...any) (sql.Result, error) {
	statement := tx.statements[query]
	if statement == nil {
		var err error
		if statement, err = tx.conn.PrepareContext(context.Background(), query); err != nil {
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
	err := tx.exec("BEGIN IMMEDIATE")
	for i := 0; i < len(batch) && err == nil; i++ {
		err = batch[i].change(tx)
	}
	if err == nil {
		err = tx.exec("COMMIT")
	}
	if err != nil {
		_ = tx.exec("ROLLBACK") // after some errors SQLite has already rolled back
	}
	return err
}

// close is followed by closing the database, which reports what matters.
func (tx *Tx) close() {
	for _, statement := range tx.statements {
		_ = statement.Close()
	}
	_ = tx.conn.Close()
}
