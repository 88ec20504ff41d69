// Package signed reads and writes a bundle: one signed file that holds a policy, and perhaps
// an estimator. It is a line that names the format, an Ed25519 public key, that key's signature
// of the line and the SHA-256 of the rest, and then a zip archive.
package signed

import (
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"github.com/verge-runtime/verge/models/bundle"
)

// Magic begins every bundle.
const Magic = "verge bundle 1\n"

// MaxBytes is the size of the largest.
const MaxBytes = 256 << 20

const (
	headerBytes   = int64(len(Magic) + ed25519.PublicKeySize + ed25519.SignatureSize)
	policyFile    = "policy.json"
	estimatorFile = "estimator.zip"
)

// Policy is a bundle's policy. With neither Module nor Bundle it is the built-in one of its name.
type Policy struct {
	// Serial puts bundles in order. A gateway refuses one below what it has.
	Serial int64          `json:"serial"`
	Name   string         `json:"name"`
	Module []byte         `json:"module,omitempty"`
	Bundle *bundle.Bundle `json:"bundle,omitempty"`
	// Force has gateways take the policy even if it does worse than their active one.
	Force bool `json:"force,omitzero"`
}

// Write signs a policy and an estimator, which may be nil, into a new file.
func Write(f *os.File, key ed25519.PrivateKey, p *Policy, estimator *bundle.Estimator) error {
	sum := sha256.New()
	archive := zip.NewWriter(io.MultiWriter(io.NewOffsetWriter(f, headerBytes), sum))
	entry, err := archive.Create(policyFile)
	if err == nil {
		err = json.NewEncoder(entry).Encode(p)
	}
	if err == nil && estimator != nil {
		if entry, err = archive.Create(estimatorFile); err == nil {
			inner := zip.NewWriter(entry)
			err = cmp.Or(estimator.Zip(inner), inner.Close())
		}
	}
	if err = cmp.Or(err, archive.Close()); err != nil {
		return err
	}
	_, err = f.WriteAt(slices.Concat([]byte(Magic), key.Public().(ed25519.PublicKey), ed25519.Sign(key, sum.Sum([]byte(Magic)))), 0)
	return err
}

// Bundle is an open one, whose signature is good.
type Bundle struct {
	Policy
	Digest  string
	archive *zip.Reader
}

// ErrUnsigned is the error of a file that is no bundle.
var ErrUnsigned = errors.New("it is not a signed bundle; verge policy pack makes one")

// Open checks a bundle before it reads anything in it. With no trusted keys, any key will
// do, which shows only that the file is whole.
func Open(r io.ReaderAt, size int64, trusted []ed25519.PublicKey) (*Bundle, error) {
	header := make([]byte, headerBytes)
	if n, _ := r.ReadAt(header, 0); !bytes.HasPrefix(header[:n], []byte(Magic)) {
		return nil, ErrUnsigned
	} else if size > MaxBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", MaxBytes>>20)
	}
	key, signature := ed25519.PublicKey(header[len(Magic):][:ed25519.PublicKeySize]), header[len(Magic)+ed25519.PublicKeySize:]
	body, sum := io.NewSectionReader(r, headerBytes, max(size-headerBytes, 0)), sha256.New()
	if _, err := io.Copy(sum, body); err != nil {
		return nil, err
	} else if !ed25519.Verify(key, sum.Sum([]byte(Magic)), signature) {
		return nil, errors.New("its signature does not match, so it is half written or has been changed")
	} else if len(trusted) > 0 && !slices.ContainsFunc(trusted, func(k ed25519.PublicKey) bool { return k.Equal(key) }) {
		return nil, errors.New("it is signed with a key that is not trusted")
	}
	b := &Bundle{Digest: hex.EncodeToString(sum.Sum(nil))}
	return b, b.read(body)
}

func (b *Bundle) read(body *io.SectionReader) (err error) {
	const maxPolicyBytes = 24 << 20
	var entry fs.File
	if b.archive, err = zip.NewReader(body, body.Size()); err == nil {
		entry, err = b.archive.Open(policyFile)
	}
	if err != nil {
		return err
	}
	defer entry.Close()
	if info, _ := entry.Stat(); info.Size() > maxPolicyBytes { // an entry has its size, and is held to it
		return fmt.Errorf("its policy is over the limit of %d MiB", maxPolicyBytes>>20)
	}
	return json.NewDecoder(entry).Decode(&b.Policy)
}

// Estimator opens the bundle's estimator, as a zip archive. With none it returns fs.ErrNotExist.
func (b *Bundle) Estimator() (io.ReadCloser, error) {
	entry, err := b.archive.Open(estimatorFile)
	if err != nil {
		return nil, err
	} else if info, _ := entry.Stat(); info.Size() > MaxBytes {
		return nil, errors.Join(fmt.Errorf("its estimator is over the limit of %d MiB", MaxBytes>>20), entry.Close())
	}
	return entry, nil
}

// ReadEstimator returns the estimator in a bundle's file, or nil if it has none.
func ReadEstimator(path string) (*bundle.Estimator, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	b, err := Open(bytes.NewReader(data), int64(len(data)), nil)
	if err != nil {
		return nil, err
	}
	entry, err := b.Estimator()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer entry.Close()
	if data, err = io.ReadAll(entry); err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	return bundle.OpenEstimator(archive)
}
