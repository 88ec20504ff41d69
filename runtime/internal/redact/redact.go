// Package redact hides secrets in text, also when a task prints them in pieces or with
// their escapes expanded.
package redact

import (
	"errors"
	"io"
	"sort"
	"strings"
)

// Mask stands in a secret's place.
const Mask = "[secret]"

// Set is the texts to hide. A nil Set hides nothing.
type Set struct {
	texts  []string // sorted
	begins [256]bool
}

// New returns the set that hides some secrets, or nil if there are none.
func New(secrets ...string) *Set {
	var texts []string
	for _, secret := range secrets {
		texts = append(texts, forms(secret)...)
	}
	return setOf(texts)
}

func setOf(texts []string) *Set {
	if len(texts) == 0 {
		return nil
	}
	s := &Set{texts: texts}
	sort.Strings(s.texts)
	for _, text := range texts {
		s.begins[text[0]] = true
	}
	return s
}

// match returns the length of the longest hidden text with which data begins, and whether more data could make a longer one.
func (s *Set) match(data []byte) (length int, open bool) {
	candidates := s.texts
	for depth, b := range data {
		first := sort.Search(len(candidates), func(i int) bool { return len(candidates[i]) > depth && candidates[i][depth] >= b })
		candidates = candidates[first:]
		candidates = candidates[:sort.Search(len(candidates), func(i int) bool { return candidates[i][depth] > b })]
		if len(candidates) == 0 {
			return length, false
		}
		if len(candidates[0]) == depth+1 {
			length = depth + 1
		}
	}
	return length, len(candidates[len(candidates)-1]) > len(data)
}

// Error hides secrets in an error that may name what a task has made.
func (s *Set) Error(err error) error {
	if err == nil || s == nil {
		return err
	}
	var text strings.Builder
	s.Writer(&text).pass([]byte(err.Error()), true)
	if text.String() == err.Error() {
		return err
	}
	return errors.New(text.String())
}

// Writer hides secrets in a stream. It holds back only an end that could begin one.
type Writer struct {
	set  *Set
	out  io.Writer
	held []byte
}

// Writer returns one that writes to out, which must never fail.
func (s *Set) Writer(out io.Writer) *Writer { return &Writer{set: s, out: out} }

func (w *Writer) Write(data []byte) (int, error) {
	if w.set == nil {
		return w.out.Write(data)
	}
	w.pass(append(w.held, data...), false)
	return len(data), nil
}

// Flush writes what has been held back.
func (w *Writer) Flush() { w.pass(w.held, true) }

func (w *Writer) pass(text []byte, last bool) {
	var clean []byte
	for len(text) > 0 {
		length, open := 0, false
		if w.set.begins[text[0]] {
			length, open = w.set.match(text)
		}
		if open && !last {
			break
		}
		if length > 0 {
			clean = append(clean, Mask...)
		} else {
			clean = append(clean, text[0])
		}
		text = text[max(length, 1):]
	}
	w.held = text
	_, _ = w.out.Write(clean)
}
