package yamlnode

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// checker refuses valid YAML that does not hold what its author most likely meant. The tree
// has already lost the characters in question, so it compares the tree with the text.
type checker struct {
	r        *Reader
	faults   *Reader             // keeps the first; it is r, unless that is to read on
	restored map[*yaml.Node]bool // nil unless commands are mended
	text     []byte
	cursor   cursor
	aliases  map[string]bool // the names that follow a * in the text; nil until they are needed
	// lastKeys has the block scalars whose last line looks like a key.
	lastKeys map[*yaml.Node]keyLine
}

type keyLine struct {
	key  string
	line int
}

// place is where a value stands in the tree.
type place struct {
	key      string // the nearest above it
	line     int    // of that key
	column   int    // likewise
	outerKey string // the one above key
	inFlow   bool   // between brackets or braces
}

func newChecker(r *Reader, text []byte) *checker {
	return &checker{r: r, faults: r, text: text, cursor: cursor{rest: text, line: 1, column: 1}, lastKeys: map[*yaml.Node]keyLine{}}
}

func (c *checker) failf(line int, key, format string, args ...any) {
	Value{c.faults, &yaml.Node{Line: line}, key}.Failf(format, args...)
}

// checkFields is called before a map is read. For the root, it checks the whole document.
func (c *checker) checkFields(v Value, known []string) {
	if v.node == c.r.root {
		c.r.root = nil
		c.checkNode(v.node, place{})
	}
	for _, child := range v.node.Content {
		last, found := c.lastKeys[child]
		if found && slices.Contains(known, last.key) && !v.Has(last.key) {
			c.failf(last.line, "", "the indentation makes %q part of the text above it; line it up with the other keys", last.key)
		}
	}
}

func (c *checker) checkNode(node *yaml.Node, at place) {
	if c.r.err != nil {
		return
	}
	text, negated := c.checkProperties(node, at)
	at.inFlow = at.inFlow || node.Style&yaml.FlowStyle != 0
	switch node.Kind {
	case yaml.ScalarNode:
		c.checkScalar(node, text, at)
		if negated {
			c.restore(node, "! "+node.Value)
		}
	case yaml.MappingNode:
		c.checkMap(node, at)
	case yaml.SequenceNode:
		for _, item := range node.Content {
			c.checkNode(item, at)
		}
	}
}

// standardTags leave a value's text as it is.
var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!map", "!!seq", "!!merge"}

var property = regexp.MustCompile(`^(&[\w-]+|!\S*)\s*`)

// checkProperties checks a node's tag and anchor, and returns the text that follows them.
// It reports whether the tag is a shell's "!" that is to be restored.
func (c *checker) checkProperties(node *yaml.Node, at place) (text []byte, negated bool) {
	text = c.cursor.seek(node)
	for startsWith(text, '!') || startsWith(text, '&') {
		match := property.FindSubmatch(text)
		if match == nil {
			break
		}
		word := string(match[1])
		switch {
		case word == "!" && isPlain(node) && c.restores(node, at):
			negated = true
		case word[0] == '!' && !slices.Contains(standardTags, word):
			c.failf(node.Line, at.key, "YAML takes %.40q for a tag and drops it; put the whole value in quotes", word)
		case word[0] == '&' && node.Kind == yaml.ScalarNode && c.mayBeText(at) && !c.hasAlias(word[1:]):
			c.failf(node.Line, at.key, "YAML takes %.40q for an anchor and drops it; put the whole value in quotes, or remove the anchor, which nothing uses", word)
		}
		text = text[len(match[0]):]
	}
	return text, negated
}

var alias = regexp.MustCompile(`\*([\w-]+)`)

// hasAlias searches the text and not the tree, since the alias may be in a later document.
func (c *checker) hasAlias(name string) bool {
	if c.aliases == nil {
		c.aliases = map[string]bool{}
		for _, match := range alias.FindAll(c.text, -1) {
			c.aliases[string(match[1:])] = true
		}
	}
	return c.aliases[name]
}

func (c *checker) checkMap(node *yaml.Node, at place) {
	var previous *yaml.Node // the value before this key
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		afterKey, plainKey := bytes.CutPrefix(c.cursor.seek(key), []byte(key.Value))
		afterColon, hasColon := bytes.CutPrefix(trimBlanks(afterKey), []byte(":"))
		switch {
		case !plainKey || key.Kind != yaml.ScalarNode:
		case hasColon:
			c.checkCommentAsValue(key, value, afterColon)
		case at.inFlow:
			c.checkLoneKey(key, previous, at)
		}
		c.checkNode(value, place{key.Value, key.Line, key.Column, at.key, at.inFlow})
		previous = value
	}
}

// checkCommentAsValue finds a value that begins with #, such as a colour, a channel or a #! line.
func (c *checker) checkCommentAsValue(key, value *yaml.Node, afterColon []byte) {
	if value.Kind != yaml.ScalarNode {
		return
	}
	if value.Line > key.Line && bytes.HasPrefix(bytes.TrimLeft(afterColon, " \t\r\n"), []byte("#!")) {
		c.failf(key.Line, key.Value, "YAML takes the #! line for a comment; write \"%s: |\" and the script below it", key.Value)
	}
	if value.Value != "" || !startsWith(trimBlanks(afterColon), '#') {
		return
	}
	comment, _ := cutLine(afterColon)
	words := bytes.Fields(comment)
	if len(words) == 1 && len(bytes.Trim(words[0], "#")) > 0 {
		c.failf(key.Line, key.Value, "YAML takes %.40q for a comment, which leaves no value; put it in quotes, or put a space after the # if it is a comment", words[0])
	}
}

// checkLoneKey checks a key that stands between braces with no colon, as y does in {a: x,y}.
func (c *checker) checkLoneKey(key, previous *yaml.Node, at place) {
	if strings.Contains(key.Value, ":") && (previous == nil || !touches(previous, key)) {
		c.failf(key.Line, at.key, "YAML takes all of %.40q for a key; put a space after the colon", key.Value)
	}
	if previous == nil || previous.Kind != yaml.ScalarNode || previous.Style != 0 || previous.Value == "" {
		return
	}
	// A file needs no size, and a parameter no default.
	isFile := slices.Contains([]string{"files", "outputs", "reads"}, at.key)
	isParameter := at.key == "params" && !touches(previous, key) && key.Value == strings.ToUpper(key.Value)
	if !isFile && !isParameter {
		c.failf(key.Line, at.key, "a comma ends the value %.40q, and YAML takes %.40q for a key; put the whole value in quotes, or a colon and a space after the key", previous.Value, key.Value)
	}
}

// touches reports whether only a comma lies between a plain value and the next key.
func touches(value, key *yaml.Node) bool {
	return key.Line == value.Line && key.Column == value.Column+len([]rune(value.Value))+1
}
