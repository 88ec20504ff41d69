package script

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Bash reads arithmetic, subscripts and ${...} only when it comes to run them, so it takes much that the parser
// refuses, such as $((a $op b)) or ${seen[a.txt]}. The parser is therefore given a copy of the same length, in
// which what it has refused is masked.

// mostParsedBytes bounds the work on a long script that needs one mask after another.
const mostParsedBytes = 32 << 20

// timedNegation is bash that the parser takes only the other way round.
var timedNegation = regexp.MustCompile(`\b(time(?:[ \t]+-p)?)([ \t]+)!([ \t])`)

// source is a script, and what the parser gets in its place.
type source struct{ text, masked string }

// parse returns a script of the same meaning, and its statements before the first that cannot be read.
// It reports whether there is a rest that may be grouped with them.
func parse(original string) (text string, statements []*syntax.Stmt, unparsed bool) {
	s := source{original, timedNegation.ReplaceAllString(original, "!$2$1$3")}
	statements, err := readStatements(s.masked)
	for parsed := 0; err != nil && parsed < mostParsedBytes; parsed += len(original) {
		exit := slices.IndexFunc(statements, func(s *syntax.Stmt) bool { return commandName(s.Cmd) == "exit" })
		if exit >= 0 { // what follows may be data
			return s.text, statements[:exit+1], false
		}
		if !s.maskAround(faultOffset(err)) {
			break
		}
		statements, err = readStatements(s.masked)
	}
	// A here-document with no end would take a closing brace for its text.
	return s.text, statements, err != nil && !strings.Contains(err.Error(), "here-doc")
}

func readStatements(text string) (statements []*syntax.Stmt, err error) {
	for s, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text)) {
		if err != nil {
			return statements, err
		}
		statements = append(statements, s)
	}
	return statements, nil
}

func faultOffset(err error) int {
	if fault, ok := errors.AsType[syntax.LangError](err); ok {
		return offset(fault.Pos)
	}
	fault, _ := errors.AsType[syntax.ParseError](err)
	return offset(fault.Pos)
}

// opener matches the start of a construct, up to its first bracket or, for $((, its second.
var opener = regexp.MustCompile(`\$?\(\(|\$[({]|\w*\[`)

// maskAround masks the innermost construct around a fault, and reports whether there was one left to mask.
func (s *source) maskAround(fault int) bool {
	const reachBytes = 4096
	from := max(fault-reachBytes, 0)
	found := opener.FindAllStringIndex(s.masked[from:min(fault+reachBytes, len(s.masked))], -1)
	for _, at := range slices.Backward(found) {
		start, open := from+at[0], from+at[1]-1
		if start > fault {
			continue
		}
		within := s.masked[:min(open+reachBytes, len(s.masked))]
		end := closerOf(within, open)
		isDouble := strings.HasSuffix(s.masked[start:open+1], "((")
		if isDouble && closerOf(within, open-1) >= fault && !strings.HasPrefix(s.masked[end:], "))") {
			// As bash finds by going back, this is no arithmetic but a subshell within another.
			s.text, s.masked = s.text[:open]+" "+s.text[open:], s.masked[:open]+" "+s.masked[open:]
			return true
		}
		isLoop := isDouble && strings.HasSuffix(strings.TrimRight(s.masked[:start], " \t"), "for")
		if end >= fault && s.mask(open+1, end, isLoop) {
			return true
		}
	}
	return false
}

// mask makes a name of a span, or of each of the three parts of a loop's head. It reports whether that is a change.
func (s *source) mask(start, end int, isLoop bool) bool {
	name := strings.Repeat("_", end-start)
	if isLoop {
		parts := strings.Split(s.masked[start:end], ";")
		for i, part := range parts {
			if strings.TrimSpace(part) != "" {
				parts[i] = strings.Repeat("_", len(part))
			}
		}
		name = strings.Join(parts, ";")
	}
	if name == s.masked[start:end] {
		return false
	}
	s.masked = s.masked[:start] + name + s.masked[end:]
	return true
}

// closerOf returns the place of the bracket that closes the one at open, or -1.
func closerOf(text string, open int) int {
	closer := ")]}"[strings.IndexByte("([{", text[open])]
	var quote byte
	depth := 0
	for i := open; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\\' && quote != '\'':
			i++
		case quote != 0 && b == quote:
			quote = 0
		case quote != 0:
		case b == '"' || b == '\'':
			quote = b
		case b == text[open]:
			depth++
		case b == closer && depth == 1:
			return i
		case b == closer:
			depth--
		}
	}
	return -1
}
