package signed

import (
	"archive/zip"
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/models/bundle"
)

var key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func sign(archive []byte) []byte {
	sum := sha256.Sum256(archive)
	return slices.Concat([]byte(Magic), key.Public().(ed25519.PublicKey), ed25519.Sign(key, append([]byte(Magic), sum[:]...)), archive)
}

func open(file []byte) (*Bundle, error) {
	return Open(bytes.NewReader(file), int64(len(file)), []ed25519.PublicKey{key.Public().(ed25519.PublicKey)})
}

// archiveOf takes names and contents in turn.
func archiveOf(entries ...string) []byte {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for entry := range slices.Chunk(entries, 2) {
		w, _ := archive.Create(entry[0])
		_, _ = io.WriteString(w, entry[1])
	}
	archive.Close()
	return data.Bytes()
}

func TestAnArchiveThatExpandsPastTheLimitIsRefused(t *testing.T) {
	if _, err := open(sign(archiveOf(policyFile, strings.Repeat(" ", 25<<20)))); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Error(err)
	}
}

// FuzzBundles signs what it makes, so as to reach the readers behind the signature.
func FuzzBundles(f *testing.F) {
	estimator := archiveOf(bundle.EstimatorFile, `{"format": 1, "types": {"a": "`+strings.Repeat("0", 64)+`"}}`)
	f.Add(archiveOf(policyFile, `{"serial": 1, "name": "a", "module": "AGFzbQ=="}`, estimatorFile, string(estimator)), uint(70))
	f.Fuzz(func(t *testing.T, archive []byte, changed uint) {
		file := sign(archive)
		if b, err := open(file); err == nil {
			readEstimator(b)
		} else if errors.Is(err, ErrUnsigned) || strings.Contains(err.Error(), "signature") {
			t.Error(err)
		}
		file[changed%uint(len(file))]++
		if _, err := open(file); err == nil {
			t.Error("a changed bundle was opened")
		}
	})
}

func readEstimator(b *Bundle) {
	entry, err := b.Estimator()
	if err != nil {
		return
	}
	defer entry.Close()
	data, _ := io.ReadAll(entry)
	if archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data))); err == nil {
		if e, err := bundle.OpenEstimator(archive); err == nil {
			_ = e.Zip(zip.NewWriter(io.Discard)) // which reads every model
		}
	}
}
