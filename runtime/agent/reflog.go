package agent

import (
	"bytes"
	"errors"
	"os"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// refLog is the path of a file with a Ref on each line. It is only added to, which costs a card least.
type refLog string

const refLogHeader = "verge refs 1"

// read passes over any line that a power cut has torn.
func (l refLog) read() (refs []tree.Ref) {
	text, _ := os.ReadFile(string(l)) // there may be none
	for line := range bytes.SplitSeq(text, []byte("\n")) {
		if ref, err := tree.ParseRef(string(line)); err == nil {
			refs = append(refs, ref)
		}
	}
	return refs
}

// appendRefs begins each line with its break, so that it never joins one that is torn.
func appendRefs(text []byte, refs []tree.Ref) []byte {
	for _, ref := range refs {
		text = append(append(text, '\n'), ref.String()...)
	}
	return text
}

func (l refLog) add(refs []tree.Ref) error {
	f, err := durable.Create(string(l), os.O_WRONLY|os.O_CREATE|os.O_APPEND)
	if err != nil {
		return err
	}
	var text []byte
	info, err := f.Stat()
	if err == nil && info.Size() == 0 {
		text = []byte(refLogHeader)
	}
	_, err = f.Write(appendRefs(text, refs))
	return errors.Join(err, f.Close())
}

func (l refLog) replace(refs []tree.Ref) error {
	return durable.WriteFile(string(l), appendRefs([]byte(refLogHeader), refs), 0o600)
}
