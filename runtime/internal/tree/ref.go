// Package tree describes files, links and folders by the hashes of their content. A Ref stands for all
// that a task can see of one: its bytes, its mode and its modification time. A folder's content is a
// listing of names and Refs, so two folders that differ in one file share all the rest.
package tree

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// Hash is the SHA-256 of some content.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText gives it in hexadecimal.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads what MarshalText gives.
func (h *Hash) UnmarshalText(text []byte) (err error) {
	*h, err = ParseHash(string(text))
	return err
}

// ParseHash reads a hash in hexadecimal.
func ParseHash(text string) (h Hash, err error) {
	if len(text) != hex.EncodedLen(len(h)) {
		return h, fmt.Errorf("%.80q is not a SHA-256 hash", text)
	}
	_, err = hex.Decode(h[:], []byte(text))
	return h, err
}

// Blob names the bytes of a file, or of a folder's listing. One of size 0 is never stored.
type Blob struct {
	Hash Hash  `json:"hash"`
	Size int64 `json:"size"`
}

// BlobOf names some bytes.
func BlobOf(data []byte) Blob {
	if len(data) == 0 {
		return Blob{}
	}
	return Blob{sha256.Sum256(data), int64(len(data))}
}

// Kind tells files, folders and links apart.
type Kind string

// The kinds.
const (
	File   Kind = "file"
	Folder Kind = "folder"
	Link   Kind = "link"
)

// Ref stands for a file, a link, or a folder with all that it holds. The zero Ref stands for nothing.
type Ref struct {
	Kind    Kind
	Mode    fs.FileMode // permissions alone
	ModTime int64       // in Unix nanoseconds; 0 for whenever it is made
	Blob
	Target string // of a link

	// These sum up all that a folder holds, at any depth.
	Within      int
	BytesWithin int64
}

// Limits on one Ref.
const (
	MaxEntries      = 1_000_000
	MaxDepth        = 100
	maxListingBytes = 128 << 20
	maxBytes        = 1 << 50
)

// EmptyFolder has no content to store.
var EmptyFolder = Ref{Kind: Folder, Mode: 0o755}

// IsZero reports whether it stands for nothing.
func (r Ref) IsZero() bool { return r.Kind == "" }

// Bytes is the size of a file, or of all the files in a folder.
func (r Ref) Bytes() int64 {
	if r.Kind == File {
		return r.Size
	}
	return r.BytesWithin
}

// Count is the number of files, links and folders that it stands for.
func (r Ref) Count() int { return 1 + r.Within }

func (r Ref) String() string {
	switch r.Kind {
	case File:
		return fmt.Sprintf("file %o %d %d %s", r.Mode, r.ModTime, r.Size, r.Hash)
	case Folder:
		return fmt.Sprintf("folder %o %d %d %s %d %d", r.Mode, r.ModTime, r.Size, r.Hash, r.Within, r.BytesWithin)
	case Link:
		return fmt.Sprintf("link %d %+q", r.ModTime, r.Target)
	}
	return ""
}

// MarshalText gives the one form in which a Ref is stored and sent.
func (r Ref) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what MarshalText gives.
func (r *Ref) UnmarshalText(text []byte) (err error) {
	*r = Ref{}
	if len(text) > 0 {
		*r, err = ParseRef(string(text))
	}
	return err
}

// ParseRef reads what String gives.
func ParseRef(text string) (Ref, error) {
	f := fields{rest: text}
	r := Ref{Kind: Kind(f.word())}
	switch r.Kind {
	case File:
		f.content(&r, maxBytes)
	case Folder:
		f.content(&r, maxListingBytes)
		r.Within = int(f.amount(10, MaxEntries))
		r.BytesWithin = f.amount(10, maxBytes)
		f.require(r.Size > 0 || r.Within == 0 && r.BytesWithin == 0)
	case Link:
		r.ModTime = f.number(10)
		r.Target = f.quoted()
		f.require(r.Target != "" && !strings.Contains(r.Target, "\x00"))
	default:
		f.require(false)
	}
	if f.wrong || f.rest != "" {
		return Ref{}, fmt.Errorf("%.200q does not describe a file, a folder or a link", text)
	}
	return r, nil
}

// fields reads the words of a line in turn, and remembers whether any was wrong.
type fields struct {
	rest  string
	wrong bool
}

func (f *fields) require(holds bool) { f.wrong = f.wrong || !holds }

func (f *fields) word() (word string) {
	word, f.rest, _ = strings.Cut(f.rest, " ")
	return word
}

func (f *fields) number(base int) int64 {
	n, err := strconv.ParseInt(f.word(), base, 64)
	f.require(err == nil)
	return n
}

func (f *fields) amount(base int, most int64) int64 {
	n := f.number(base)
	f.require(n >= 0 && n <= most)
	return n
}

func (f *fields) quoted() string {
	quoted, _ := strconv.QuotedPrefix(f.rest) // Unquote refuses what that does
	text, err := strconv.Unquote(quoted)
	f.require(err == nil)
	f.rest = strings.TrimPrefix(f.rest[len(quoted):], " ")
	return text
}

func (f *fields) content(r *Ref, mostBytes int64) {
	r.Mode = fs.FileMode(f.amount(8, int64(fs.ModePerm)))
	r.ModTime = f.number(10)
	r.Size = f.amount(10, mostBytes)
	hash, err := ParseHash(f.word())
	f.require(err == nil && (r.Size == 0) == (hash == Hash{}))
	r.Hash = hash
}
