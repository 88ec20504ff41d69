package store

import (
	"database/sql"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/verge-runtime/verge/runtime/internal/machine"
)

// Node is one that has joined.
type Node struct {
	Name, ID, TokenID string
	Secret            []byte
	Machine           machine.Description
	Drained           bool
}

// Nodes lists them in the order in which they joined.
func (s *Store) Nodes() ([]Node, error) {
	return collect(s.readers, func(rows *sql.Rows, n *Node) error {
		var described []byte
		if err := rows.Scan(&n.Name, &n.ID, &n.TokenID, &n.Secret, &described, &n.Drained); err != nil {
			return err
		}
		return json.Unmarshal(described, &n.Machine)
	}, "SELECT name, id, token, secret, machine, drained FROM nodes ORDER BY rowid")
}

// SaveNode stores a node, or what has changed in it.
func (tx *Tx) SaveNode(n *Node) error {
	described, err := encode(&n.Machine)
	if err != nil {
		return err
	}
	return tx.exec(`INSERT INTO nodes VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET id = ?2, token = ?3, secret = ?4, machine = ?5, drained = ?6`,
		n.Name, n.ID, n.TokenID, n.Secret, described, n.Drained)
}

// RemoveNode deletes a node, and the token with which it could join again.
func (tx *Tx) RemoveNode(n *Node) error {
	return errors.Join(tx.exec("DELETE FROM nodes WHERE id = ?", n.ID), tx.exec("DELETE FROM join_tokens WHERE id = ?", n.TokenID))
}

// JoinToken lets nodes join until it expires.
type JoinToken struct {
	ID      string
	Secret  []byte
	Expires time.Time
}

// JoinTokens lists those stored.
func (s *Store) JoinTokens() ([]JoinToken, error) {
	return collect(s.readers, func(rows *sql.Rows, t *JoinToken) error {
		var expires int64
		err := rows.Scan(&t.ID, &t.Secret, &expires)
		t.Expires = time.UnixMicro(expires)
		return err
	}, "SELECT id, secret, expires_us FROM join_tokens")
}

// AddJoinToken stores a token, and deletes those that have expired.
func (tx *Tx) AddJoinToken(t *JoinToken) error {
	return errors.Join(tx.exec("DELETE FROM join_tokens WHERE expires_us < ?", time.Now().UnixMicro()),
		tx.exec("INSERT OR REPLACE INTO join_tokens VALUES (?, ?, ?)", t.ID, t.Secret, t.Expires.UnixMicro()))
}
