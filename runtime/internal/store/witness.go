package store

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
)

// SQLite drops the commits after a bad byte in its log without a word, and cannot know that a database is
// an old copy. So every commit is numbered, and two things outside the database show how far the numbers had come.

// mark numbers a commit, and is stored by it. It is the zero value in a database that has had none.
type mark struct {
	Lineage [16]byte // random, and the same for all commits of a database
	Number  uint64
}

func newLineage() (m mark) {
	rand.Read(m.Lineage[:])
	return m
}

// seal encodes a value of fixed size, with a checksum.
func seal[T mark | testimony](value T) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, value) // fails only for a size that is not fixed
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// unseal reads the start of data, and gives the zero value unless that is intact.
func unseal[T mark | testimony](data []byte) (value T, intact bool) {
	var found T
	_, err := binary.Decode(data, binary.BigEndian, &found)
	if err != nil || !bytes.HasPrefix(data, seal(found)) {
		return value, false
	}
	return found, true
}

// readMark also gives the version of the schema.
func readMark(db *sql.DB) (m mark, version int, err error) {
	var marked bool
	err = db.QueryRow("SELECT user_version, EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'last_commit') FROM pragma_user_version").Scan(&version, &marked)
	if err != nil || !marked {
		return m, version, err
	}
	var sealed []byte
	err = db.QueryRow("SELECT (SELECT mark FROM last_commit)").Scan(&sealed)
	m, _ = unseal[mark](sealed)
	return m, version, err
}

// marksInLog returns the first and the highest number of a lineage in a write-ahead log, or zeros. It looks at
// the bytes and not at the frames, so that it sees past damage.
func marksInLog(path string, of mark) (first, highest uint64, err error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, 0, nil
	}
	if err != nil {
		return 0, 0, err
	}
	defer f.Close()
	const stepBytes = 256 << 10
	buffer := make([]byte, stepBytes+len(seal(of)))
	for offset := int64(0); ; offset += stepBytes {
		n, err := f.ReadAt(buffer, offset)
		for rest := buffer[:n]; ; rest = rest[1:] {
			at := bytes.Index(rest, of.Lineage[:])
			if at < 0 {
				break
			}
			rest = rest[at:]
			m, _ := unseal[mark](rest)
			if first == 0 {
				first = m.Number
			}
			highest = max(highest, m.Number)
		}
		if errors.Is(err, io.EOF) {
			return first, highest, nil
		}
		if err != nil {
			return 0, 0, err
		}
	}
}

const witnessFormat = 1

// testimony is the content of a witness.
type testimony struct {
	Format   uint8
	Mark     mark
	Identity int64 // of the database's file
	AtUS     int64
}

// witness is a small file that is overwritten after each commit, and not flushed. A power cut can leave it
// behind the database but never ahead, so one that is ahead proves a loss.
type witness struct {
	file     *os.File
	identity int64
}

// openWitness gives the witness a new name at each start. An old copy of the folder that is unpacked over
// this one then lands beside it, not on it.
func openWitness(f File, last mark) (*witness, error) {
	path, old := f.with(witnessSuffix)+datadir.NewID(), f.witnesses()
	if len(old) > 0 && os.Rename(old[0], path) != nil {
		path = old[0] // the disk is too full for a new name
	}
	for i := 1; i < len(old); i++ {
		if err := os.Remove(old[i]); err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	w := &witness{file: file, identity: statOf(string(f)).identity}
	if err := errors.Join(w.write(last), file.Sync(), durable.Sync(f.dir())); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return w, nil
}

func (w *witness) write(m mark) error {
	_, err := w.file.WriteAt(seal(testimony{witnessFormat, m, w.identity, time.Now().UnixMicro()}), 0)
	return err
}

func (w *witness) close() error {
	if w == nil {
		return nil
	}
	return errors.Join(w.file.Sync(), w.file.Close())
}
