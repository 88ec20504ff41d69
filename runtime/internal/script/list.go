package script

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// Bash lets all but the last command of `cd build && make && make install` fail. These make
// such a step a command of its own, and keep the list's status for where failures are allowed.
const (
	afterStep = "; case $? in 0) "
	afterList = ";; *) (exit $?); esac; }"
)

// checkSteps makes a list fail the script at any of its commands that is no question.
func (e *editor) checkSteps(s *syntax.Stmt) {
	list, isList := s.Cmd.(*syntax.BinaryCmd)
	if !isList || s.Background || e.conditions[s] || actsOnAnswer(list.Y) {
		return
	}
	var links []*syntax.BinaryCmd
	for ; isList && list.Op == syntax.AndStmt; list, isList = list.X.Cmd.(*syntax.BinaryCmd) {
		links = append(links, list)
	}
	for i, link := range slices.Backward(links) {
		step := link.X
		if i+1 < len(links) {
			step = links[i+1].Y
		}
		if !e.isQuestion(step) {
			e.wrap(offset(step.Pos()), commandEnd(s), "{ ", afterList)
			e.replace(offset(link.OpPos), offset(link.OpPos)+len("&&"), afterStep)
		}
	}
}

// actsOnAnswer reports whether the end of a list makes a question of all before it, as in `upload && break` or `probe && up=1`.
func actsOnAnswer(last *syntax.Stmt) bool {
	if call, ok := last.Cmd.(*syntax.CallExpr); ok && len(call.Args) == 0 {
		return true
	}
	_, counts := last.Cmd.(*syntax.ArithmCmd)
	return counts || contains(last, func(node syntax.Node) bool {
		return slices.Contains([]string{"break", "continue", "return", "exit"}, commandName(node))
	})
}
