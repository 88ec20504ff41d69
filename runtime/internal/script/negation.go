package script

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// checkNegation makes a check such as `! grep ERROR log` stop the script, which set -e does not.
// It also does so if the check could not be made.
func (e *editor) checkNegation(s *syntax.Stmt) {
	if !s.Negated || s.Background || e.conditions[s] {
		return
	}
	closing := " || false; }"
	limits := e.statusLimits(stagesOf(s))
	if len(limits) > 0 && !e.readsStages {
		closing = " && ((" + strings.Join(limits, " && ") + "))" + closing
	}
	e.wrap(offset(s.Pos()), commandEnd(s), "{ ", closing)
}

func stagesOf(s *syntax.Stmt) []*syntax.Stmt {
	if pipe, ok := s.Cmd.(*syntax.BinaryCmd); ok && isPipe(pipe) {
		return append(stagesOf(pipe.X), stagesOf(pipe.Y)...)
	}
	return []*syntax.Stmt{s}
}

// statusLimits gives the conditions on which the failure of a pipe is an answer, and not an error.
func (e *editor) statusLimits(stages []*syntax.Stmt) (limits []string) {
	feedsSearch := searches(stages[len(stages)-1])
	for i, stage := range stages {
		_, isSimple := stage.Cmd.(*syntax.CallExpr)
		switch {
		case !isSimple || hidesErrors(stage):
		case searches(stage):
			limits = append(limits, fmt.Sprintf("PIPESTATUS[%d] < 2", i))
		case feedsSearch && !e.isQuestion(stage):
			limits = append(limits, fmt.Sprintf("PIPESTATUS[%d] == 0", i))
		default: // the shell could not run it
			limits = append(limits, fmt.Sprintf("PIPESTATUS[%d] != 126 && PIPESTATUS[%[1]d] != 127", i))
		}
	}
	return limits
}

// forgivesMissing matches grep's option -s, which is for files that may not be there.
var forgivesMissing = regexp.MustCompile(`^(-[a-zA-Z]*s[a-zA-Z]*|--no-messages)$`)

func searches(s *syntax.Stmt) bool {
	name := path.Base(commandName(s.Cmd))
	if !slices.Contains(searchers, name) {
		return false
	}
	isLenient := func(arg *syntax.Word) bool { return forgivesMissing.MatchString(arg.Lit()) }
	return !strings.HasSuffix(name, "grep") || !slices.ContainsFunc(s.Cmd.(*syntax.CallExpr).Args, isLenient)
}
