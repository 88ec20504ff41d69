package yamlnode

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// An excerpt has from one to two times linesBefore lines before the parser's stop, and linesAfter after it.
	linesBefore = 100
	linesAfter  = 20
	// maxTrialBytes bounds all the parsing that is done to explain one error.
	maxTrialBytes = 4 << 20
)

// excerpt is the part of a file around a syntax error, small enough to be parsed many times.
type excerpt struct {
	lines   []string
	numbers []int // of each line in the file
	// prelude is a document that defines the anchors that the excerpt may have lost.
	prelude    string
	trialBytes int
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// newExcerpt takes the lines around an offset, and the keys that they are nested in.
func newExcerpt(text []byte, offset int, problem string) *excerpt {
	const bytesAfter = 4 << 10
	lines := strings.Split(lineBreaks.Replace(string(text[:min(offset+bytesAfter, len(text))])), "\n")
	stop := strings.Count(lineBreaks.Replace(string(text[:offset])), "\n")
	first := 0
	if stop > 2*linesBefore {
		first = outermost(lines, stop-2*linesBefore, stop-linesBefore)
	}
	kept := parents(lines, first)
	for i := first; i < min(stop+linesAfter, len(lines)); i++ {
		kept = append(kept, i)
	}
	e := &excerpt{}
	var anchors strings.Builder
	for _, i := range kept {
		e.lines = append(e.lines, lines[i])
		e.numbers = append(e.numbers, i+1)
		for _, name := range alias.FindAllString(lines[i], 100) {
			if !strings.Contains(problem, "'"+name[1:]+"'") {
				fmt.Fprintf(&anchors, "&%s x, ", name[1:])
			}
		}
	}
	e.prelude = "[" + anchors.String() + "]\n---\n"
	return e
}

// outermost returns the first of the least indented lines in a range.
func outermost(lines []string, from, to int) int {
	best := from
	for i := from; i < to; i++ {
		if hasContent(lines[i]) && (!hasContent(lines[best]) || indentOf(lines[i]) < indentOf(lines[best])) {
			best = i
		}
	}
	return best
}

// parents returns the lines that a line is nested in, from the outside in.
func parents(lines []string, child int) []int {
	var found []int
	depth := depthOf(lines[child])
	for i := child - 1; i >= 0 && depth > 0; i-- {
		if hasContent(lines[i]) && depthOf(lines[i]) < depth {
			found = append(found, i)
			depth = depthOf(lines[i])
		}
	}
	slices.Reverse(found)
	return found
}

// depthOf orders lines by nesting. A list's item is within a key that has the same indentation.
func depthOf(line string) int {
	indent := indentOf(line)
	if strings.HasPrefix(line[indent:], "-") {
		return 2*indent + 1
	}
	return 2 * indent
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func hasContent(line string) bool {
	content := strings.TrimSpace(line)
	return content != "" && content[0] != '#'
}

var errTooManyTrials = errors.New("the excerpt has been parsed too often")

// parse returns the first syntax error in some version of the excerpt's lines.
func (e *excerpt) parse(lines []string) error {
	if e.trialBytes > maxTrialBytes {
		return errTooManyTrials
	}
	text := e.prelude + strings.Join(lines, "\n") + "\n"
	e.trialBytes += len(text)
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		err := decoder.Decode(&yaml.Node{})
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
