// Package upload gets a workflow's own files from the user's disk into the gateway's store, and sends only
// what that lacks. The client reads them as a Local, puts Questions to the gateway, and then sends
// a Manifest with the content that it lists. A Receiver takes that in.
package upload

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// MaxFiles bounds a workflow's own files, with the links and folders among them.
const MaxFiles = 100_000

// MaxMessageBytes is room for a Question or a Manifest about that many.
const MaxMessageBytes = 16 << 20

func tooMany(most int) error {
	return refusal.TooLarge.Errorf("the workflow's files pass the limit of %d files, links and folders; send an archive of them, and have a task unpack it", most)
}

// Question asks which blobs the gateway lacks of some Refs.
type Question struct {
	Refs []tree.Ref `json:"refs"`
}

// Answer leaves out what lies within a folder whose listing is missing. That takes another Question.
type Answer struct {
	Missing []tree.Blob `json:"missing"`
}

// Manifest stands for a workflow's own files in a submission.
type Manifest struct {
	Files map[string]tree.Ref `json:"files"` // by their names in the workflow
	Blobs []tree.Blob         `json:"blobs"` // whose content follows, end to end
	// Digest is the same for files that an idempotency key is to take as the same. The client gives it,
	// so that a gateway can answer a repeat without storing anything.
	Digest tree.Hash `json:"digest,omitzero"`
}

// Identity is the Digest or, without one, that of the Refs as they are.
func (m *Manifest) Identity() tree.Hash {
	if m.Digest != (tree.Hash{}) {
		return m.Digest
	}
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		fmt.Fprintf(sum, "%+q %s\n", name, m.Files[name])
	}
	return tree.Hash(sum.Sum(nil))
}

// These are the causes of the refusals that a client can overcome by itself.
var (
	ErrSendMissing = errors.New("ask again which blobs are missing, and send those")
	ErrSendWhole   = errors.New("send each file as a part of its own, as that request did")
)

func checkCount(refs []tree.Ref) error {
	count := 0
	for _, ref := range refs {
		count += ref.Count()
		if count > MaxFiles {
			return tooMany(MaxFiles)
		}
	}
	return nil
}
