// Package yamlnode reads typed values from a YAML tree. Its errors name the file,
// the line and the key.
//
// A Reader keeps its first error and returns zero values from then on, so that
// callers read a whole document top to bottom and check once.
package yamlnode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/verge-runtime/verge/formats/units"
)

// Reader reads the documents of one file.
type Reader struct {
	source  string
	budget  int // values that may still be read, which stops aliases from multiplying
	made    int
	err     error
	root    *yaml.Node // of the document that is being read
	checker *checker   // nil unless values are compared with the text
}

// Value is a node of the tree, and the key that led to it.
type Value struct {
	r    *Reader
	node *yaml.Node
	key  string
}

// Documents calls read on each document that is not empty, until one fails. It takes all that
// YAML allows, so that a text which was once accepted and stored can always be read again.
func Documents(source string, text []byte, read func(Value) error) error {
	r := &Reader{source: source}
	return r.documents(text, read)
}

// StrictDocuments is Documents for a file that a user hands in. It also refuses a value that
// YAML would cut short or change, such as a command that begins with "!".
//
// That holds for documents in our own formats, which are those read with Fields.
func StrictDocuments(source string, text []byte, read func(Value) error) error {
	r := &Reader{source: source}
	r.checker = newChecker(r, text)
	return r.documents(text, read)
}

func (r *Reader) documents(text []byte, read func(Value) error) error {
	r.budget = 4*len(text) + 100_000
	input := bytes.NewReader(text)
	decoder := yaml.NewDecoder(input)
	var readErr error
	for {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF):
			return readErr
		case err != nil:
			return fmt.Errorf("%s: %s", r.source, explainSyntax(text, len(text)-input.Len(), err))
		case readErr != nil:
			// This waited for one more document, since a wrong indentation can end a document
			// early. The syntax error, which is the cause, then comes after it.
			return readErr
		}
		r.root = doc.Content[0]
		root := r.value(r.root, "")
		if !root.IsNull() {
			readErr = read(root)
		}
	}
}

func (r *Reader) value(node *yaml.Node, key string) Value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	v := Value{r, node, key}
	if r.budget--; r.budget < 0 {
		v.Failf("aliases expand to far more than the file holds")
	}
	return v
}

// Err returns the first error met in the file.
func (v Value) Err() error { return v.r.err }

// Line is where the value starts.
func (v Value) Line() int { return v.node.Line }

// Failf records an error at this value.
func (v Value) Failf(format string, args ...any) {
	if v.r.err != nil {
		return
	}
	place := fmt.Sprintf("%s:%d: ", v.r.source, v.node.Line)
	if v.key != "" {
		place += v.key + ": "
	}
	v.r.err = fmt.Errorf("%s%w", place, fmt.Errorf(format, args...))
}

// IsNull reports whether the value is empty.
func (v Value) IsNull() bool { return v.node.Kind == yaml.ScalarNode && v.node.Tag == "!!null" }

// IsMap reports whether the value has keys.
func (v Value) IsMap() bool { return v.node.Kind == yaml.MappingNode }

// IsList reports whether the value has items.
func (v Value) IsList() bool { return v.node.Kind == yaml.SequenceNode }

// Len is the number of items in a list.
func (v Value) Len() int { return len(v.node.Content) }

// MaxMade is how many items a file may have its reader make up.
const MaxMade = 1_000_000

// Spend counts items that the reader makes up, and reports whether they are within MaxMade.
func (v Value) Spend(items int) bool {
	v.r.made += min(items, MaxMade+1)
	return v.r.made <= MaxMade
}

// FieldsOr is Fields, but takes a value that is not a map as that of one key.
func (v Value) FieldsOr(key string, known []string, read func(key string, value Value)) {
	if v.IsMap() {
		v.Fields(known, read)
	} else {
		read(key, v)
	}
}

// Entries calls read on each key and value of a map, merged ones (<<) included.
func (v Value) Entries(read func(key, value Value)) {
	v.entries(map[string]bool{}, 0, read)
}

func (v Value) entries(seen map[string]bool, depth int, read func(key, value Value)) {
	const maxMerges = 16
	switch {
	case v.IsNull():
		return
	case !v.IsMap():
		v.Failf("expected keys and values, such as {key: value}")
		return
	case depth > maxMerges:
		v.Failf("merges (<<) nest more than %d deep", maxMerges)
	}
	var merged []Value
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := v.r.value(pair[0], v.key)
		switch name := key.Text(); {
		case v.r.err != nil:
			return
		case key.node.Tag == "!!merge":
			merged = append(merged, v.r.value(pair[1], v.key))
		case !seen[name]:
			seen[name] = true
			read(key, v.r.value(pair[1], name))
		case depth == 0:
			key.Failf("%q is given twice", name)
		}
	}
	for _, m := range merged {
		m.Items(func(item Value) { item.entries(seen, depth+1, read) })
	}
}

// Fields calls read on each value of a map whose keys must be among those known.
// A key with an empty value counts as absent.
func (v Value) Fields(known []string, read func(key string, value Value)) {
	if v.r.checker != nil {
		v.r.checker.checkFields(v, known)
	}
	v.Entries(func(key, value Value) {
		if !slices.Contains(known, value.key) {
			key.Failf("unknown key %q; the nearest known key is %q", value.key, Nearest(value.key, known))
		} else if !value.IsNull() {
			read(value.key, value)
		}
	})
}

// AnyFields is Fields for a format that is not ours, whose other keys the caller passes over.
func (v Value) AnyFields(read func(key string, value Value)) {
	v.Entries(func(_, value Value) {
		if !value.IsNull() {
			read(value.key, value)
		}
	})
}

// Field calls read on one value of a map, if it has that key.
func (v Value) Field(key string, read func(Value)) {
	v.AnyFields(func(name string, value Value) {
		if name == key {
			read(value)
		}
	})
}

// Has reports whether the value is a map that itself states a key.
func (v Value) Has(key string) bool {
	for i := 0; v.IsMap() && i < len(v.node.Content); i += 2 {
		if v.node.Content[i].Value == key {
			return true
		}
	}
	return false
}

// Nearest returns the candidate that is spelled most like word.
func Nearest(word string, candidates []string) string {
	const compared = 64
	word = strings.ToLower(word[:min(len(word), compared)])
	best, least := "", math.MaxInt
	for _, c := range candidates {
		if d := levenshtein.ComputeDistance(word, strings.ToLower(c[:min(len(c), compared)])); d < least {
			best, least = c, d
		}
	}
	return best
}

// Items calls read on each item of a list. A lone value is a list of one.
func (v Value) Items(read func(Value)) {
	if v.node.Kind != yaml.SequenceNode {
		read(v)
		return
	}
	for _, item := range v.node.Content {
		if v.r.err != nil {
			return
		}
		read(v.r.value(item, v.key))
	}
}

// Text returns a scalar as it was written.
func (v Value) Text() string {
	switch {
	case v.IsMap() && v.node.Style&yaml.FlowStyle == 0:
		v.Failf("expected a single value, not a key; check the indentation of this line and the one above, or put the value in quotes if it holds a colon")
	case v.node.Kind != yaml.ScalarNode:
		v.Failf("expected a single value; put it in quotes if it holds brackets or a colon")
	case strings.ContainsRune(v.node.Value, 0):
		v.Failf("the text holds a NUL character")
	}
	return v.node.Value
}

// Choice returns the index of the value among the choices, in any letter case.
func (v Value) Choice(choices ...string) int {
	i := slices.Index(choices, strings.ToLower(strings.TrimSpace(v.Text())))
	if i < 0 {
		v.Failf("%q is not one of %s", v.Text(), strings.Join(choices, ", "))
	}
	return max(i, 0)
}

// Bool reads true or false.
func (v Value) Bool() bool { return v.Choice("true", "false", "yes", "no", "on", "off")%2 == 0 }

// Amount reads a number with one of the parsers in package units.
func (v Value) Amount(parse func(string) (float64, error)) float64 {
	amount, err := parse(v.Text())
	if err != nil {
		v.Failf("%w", err)
	}
	return amount
}

// Int reads a whole number in a range.
func (v Value) Int(least, most int) int {
	n := v.Amount(units.Number)
	if n != math.Trunc(n) || n < float64(least) || n > float64(most) {
		v.Failf("%s is not a whole number from %d to %d", v.Text(), least, most)
		return least
	}
	return int(n)
}
