package script

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// After an error such as $((1/0)), bash drops the whole top-level command that it is in and goes
// on with the next, in spite of set -e and with no trap. So a script is made one command, by
// braces. Bash parses all of a command before it runs any, so a new group must begin wherever the
// lines before may have changed how it parses. That group first checks that the last one ran to its end.
const (
	endGroup   = " { verge_status=$?; } 2>/dev/null; }"
	checkGroup = "{ case $? in 0) ;; *) exit 1; esac; } 2>/dev/null; "
	// restoreStatus gives $? the value that it would have had.
	restoreStatus = "{ (exit $verge_status) && :; } 2>/dev/null; "
	// Bash recurses over the commands of a group, and a very long one would overflow its stack.
	longestGroup = 500
)

var (
	// These may turn on extglob, or define an alias.
	parserCommands = []string{"shopt", "alias", "unalias", "source", ".", "eval"}
	extendedGlob   = regexp.MustCompile(`[?*+@!]\(`)
)

// group puts braces around the statements of a script, and around what follows them if that is unparsed.
func (e *editor) group(statements []*syntax.Stmt, unparsed bool) {
	start, opening := 0, "{ "
	size, mustEnd := 0, false
	for i, s := range statements {
		mustEnd = mustEnd || size >= longestGroup || i > 0 && extendedGlob.MatchString(e.source(s))
		if mustEnd && e.beginsLine(s) {
			e.closeGroup(start, statements[i-1], opening, endGroup)
			start, opening = offset(s.Pos()), checkGroup+"{ "
			if readsStatus(e.source(s)) {
				opening += restoreStatus
			}
			size, mustEnd = 0, false
		}
		size++
		mustEnd = mustEnd || changesParsing(s)
	}
	switch {
	case !unparsed && len(statements) > 0:
		e.closeGroup(start, statements[len(statements)-1], opening, " }")
	case !unparsed:
	case mustEnd || extendedGlob.MatchString(e.text[start:]) || strings.Contains(e.text[start:], "alias"):
		e.replace(start, start, strings.TrimSuffix(opening, restoreStatus)+":; }; ") // only the check
	default:
		e.wrap(start, len(e.text), opening, "\n\n}")
	}
}

func (e *editor) closeGroup(start int, last *syntax.Stmt, opening, closing string) {
	if last.Semicolon.IsValid() {
		e.wrap(start, offset(last.Semicolon)+1, opening, closing)
		return
	}
	e.wrap(start, commandEnd(last), opening, ";"+closing)
}

func (e *editor) beginsLine(s *syntax.Stmt) bool {
	before := strings.TrimRight(e.text[:offset(s.Pos())], " \t")
	return strings.HasSuffix(before, "\n") && !strings.HasSuffix(before, "\\\n")
}

func changesParsing(s *syntax.Stmt) bool {
	return contains(s, func(node syntax.Node) bool { return slices.Contains(parserCommands, commandName(node)) })
}

// commandName returns "" unless a node is a simple command whose name is written out.
func commandName(node syntax.Node) string {
	call, ok := node.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return ""
	}
	return call.Args[0].Lit()
}
