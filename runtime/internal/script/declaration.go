package script

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// splitDeclaration makes `export X=$(job)` fail when job does, as X=$(job) would. Bash expands
// every value before it assigns any, so each goes to a variable of its own first.
func (e *editor) splitDeclaration(s *syntax.Stmt) {
	declaration, ok := s.Cmd.(*syntax.DeclClause)
	if !ok || len(s.Redirs) > 0 || !slices.ContainsFunc(declaration.Args, runsCommand) {
		return
	}
	// The assignments would change the status that a later value reads.
	if slices.ContainsFunc(declaration.Args[1:], func(a *syntax.Assign) bool { return readsStatus(e.source(a)) }) {
		return
	}
	if slices.ContainsFunc(declaration.Args, func(a *syntax.Assign) bool { return !isScalar(a) && !isLiteral(a) }) {
		return
	}
	words := []string{declaration.Variant.Value}
	var temporaries []string
	for i, arg := range declaration.Args {
		if isLiteral(arg) {
			words = append(words, e.source(arg))
			continue
		}
		temporary := fmt.Sprintf("verge_value%d", i)
		temporaries = append(temporaries, temporary)
		words = append(words, e.text[offset(arg.Pos()):offset(arg.Value.Pos())]+`"$`+temporary+`"`)
	}
	closing := " " + strings.Join(words, " ") + "; unset " + strings.Join(temporaries, " ") + "; }"
	e.wrap(offset(declaration.Pos()), offset(declaration.End()), "{", closing)
	e.replace(offset(declaration.Pos()), offset(declaration.Variant.End()), "")
	for _, arg := range declaration.Args {
		start, end := offset(arg.Pos()), offset(arg.End())
		if isLiteral(arg) {
			e.replace(start, end, "")
			continue
		}
		e.wrap(start, end, temporaries[0]+"=", ";")
		e.replace(start, offset(arg.Value.Pos()), "")
		temporaries = temporaries[1:]
	}
}

// isScalar is true of NAME=value.
func isScalar(a *syntax.Assign) bool { return !a.Naked && a.Index == nil && a.Value != nil }

// isLiteral is true of an option, of NAME and of NAME=.
func isLiteral(a *syntax.Assign) bool {
	if a.Value != nil {
		return a.Naked && a.Value.Lit() != ""
	}
	return a.Index == nil && a.Array == nil
}

func runsCommand(a *syntax.Assign) bool {
	found := false
	syntax.Walk(a, func(node syntax.Node) bool {
		_, substitutes := node.(*syntax.CmdSubst)
		found = found || substitutes
		return !found
	})
	return found
}
