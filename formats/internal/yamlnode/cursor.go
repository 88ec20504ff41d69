package yamlnode

import (
	"bytes"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// cursor finds nodes in the text that they were parsed from. It only moves forward, so that
// a walk of the tree passes over the text once, even if that is all on one line.
type cursor struct {
	rest         []byte
	line, column int // from 1, and in characters, as the parser counts
}

// seek returns the text from where a node begins, with its anchor and tag.
func (c *cursor) seek(node *yaml.Node) []byte {
	for c.line < node.Line && len(c.rest) > 0 {
		_, c.rest = cutLine(c.rest)
		c.line++
		c.column = 1
	}
	for c.line == node.Line && c.column < node.Column && len(c.rest) > 0 {
		_, size := utf8.DecodeRune(c.rest)
		c.rest = c.rest[size:]
		c.column++
	}
	return c.rest
}

// cutLine cuts the text at the first of YAML's line breaks.
func cutLine(text []byte) (line, rest []byte) {
	for i, b := range text {
		if b > '\r' && b < utf8.RuneSelf {
			continue
		}
		for _, lineBreak := range []string{"\n", "\r\n", "\r", "\u0085", "\u2028", "\u2029"} {
			if bytes.HasPrefix(text[i:], []byte(lineBreak)) {
				return text[:i], text[i+len(lineBreak):]
			}
		}
	}
	return text, nil
}

func trimBlanks(text []byte) []byte { return bytes.TrimLeft(text, " \t") }

func startsWith(text []byte, first byte) bool { return len(text) > 0 && text[0] == first }
