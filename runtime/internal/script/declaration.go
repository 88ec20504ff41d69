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
	if !ok || len(s.Redirs)+len(declaration.Assigns) > 0 || !slices.ContainsFunc(declaration.Args, runsCommand) {
		return
	}
	// The assignments would change the status that a later value reads.
	if slices.ContainsFunc(declaration.Args[1:], func(a *syntax.Assign) bool { return readsStatus(e.source(a)) }) {
		return
	}
	if slices.ContainsFunc(declaration.Args, func(a *syntax.Assign) bool { return !isScalar(a) && !isList(a) && !isLiteral(a) || isAssociative(a) }) {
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
		value := `"$` + temporary + `"`
		if isList(arg) {
			value = fmt.Sprintf(`(${%s[@]+"${%[1]s[@]}"})`, temporary) // an older bash takes an empty one for unset
		}
		words = append(words, e.text[offset(arg.Pos()):valueStart(arg)]+value)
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
		e.replace(start, valueStart(arg), "")
		temporaries = temporaries[1:]
	}
}

// isScalar is true of NAME=value.
func isScalar(a *syntax.Assign) bool { return !a.Naked && a.Index == nil && a.Value != nil }

// isList is true of NAME=(values), if those have no subscripts.
func isList(a *syntax.Assign) bool {
	return a.Array != nil && !slices.ContainsFunc(a.Array.Elems, func(e *syntax.ArrayElem) bool { return e.Index != nil })
}

// isAssociative is true of the option -A.
func isAssociative(a *syntax.Assign) bool {
	return a.Naked && a.Value != nil && strings.HasPrefix(a.Value.Lit(), "-") && strings.Contains(a.Value.Lit(), "A")
}

func valueStart(a *syntax.Assign) int {
	if a.Array != nil {
		return offset(a.Array.Pos())
	}
	return offset(a.Value.Pos())
}

// isLiteral is true of an option, of NAME and of NAME=.
func isLiteral(a *syntax.Assign) bool {
	if a.Value != nil {
		return a.Naked && a.Value.Lit() != ""
	}
	return a.Index == nil && a.Array == nil
}

func runsCommand(a *syntax.Assign) bool {
	return contains(a, func(node syntax.Node) bool {
		_, substitutes := node.(*syntax.CmdSubst)
		return substitutes
	})
}
