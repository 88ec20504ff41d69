package yamlnode

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// RestoredDocuments is StrictDocuments for a text that was accepted without its checks, and so must be read.
// A command gets back what YAML has dropped, where only one meaning is possible. The first of any other
// such fault is returned as misread.
func RestoredDocuments(source string, text []byte, read func(Value) error) (misread, err error) {
	r := &Reader{source: source}
	r.checker = newChecker(r, text)
	r.checker.faults = &Reader{source: source}
	r.checker.restored = map[*yaml.Node]bool{}
	err = r.documents(text, read)
	return r.checker.faults.err, err
}

// IsRestored reports whether RestoredDocuments has given the value back a part.
func (v Value) IsRestored() bool { return v.r.checker != nil && v.r.checker.restored[v.node] }

// restores reports whether a node is a command that may be mended. Only a shell's text has one meaning for sure.
func (c *checker) restores(node *yaml.Node, at place) bool {
	return c.restored != nil && node.Kind == yaml.ScalarNode && node.Value != "" && slices.Contains(commandKeys, at.key)
}

func (c *checker) restore(node *yaml.Node, value string) {
	node.Value, node.Tag = value, "!!str"
	c.restored[node] = true
}

// mayBeText reports whether an anchor that nothing uses may have been meant as part of a value.
// A stored text gets the benefit of the doubt, except where any text will do.
func (c *checker) mayBeText(at place) bool {
	return c.restored == nil || at.key == "each" || at.outerKey == "env" || at.outerKey == "params"
}

func isPlain(node *yaml.Node) bool { return node.Style&^yaml.TaggedStyle == 0 }
