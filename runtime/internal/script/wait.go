package script

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// A bare `wait` succeeds whatever became of the jobs. So each is noted as it starts, with the shell whose
// child it is, and waited for by its id. Asking `jobs` would miss those that have ended.
const (
	thisShell = "${BASHPID-$BASH_SUBSHELL}" // the bash of macOS lacks the first
	noteJob   = ` verge_jobs+=("` + thisShell + `:$!"); `
	waitEach  = `{ verge_failure=0; for verge_job in ${verge_jobs[@]+"${verge_jobs[@]}"}; do ` +
		`[[ $verge_job != ` + thisShell + `:* ]] || wait "${verge_job#*:}" || verge_failure=$?; done; ` +
		`verge_jobs=(); wait; (exit "$verge_failure"); }`
)

// checkJobs makes a bare `wait` fail if a job has.
func (e *editor) checkJobs(s *syntax.Stmt) {
	if !e.waitsForAll {
		return
	}
	if s.Background && len(stagesOf(s)) > 1 { // of a pipe that has ended, bash keeps only the last stage's status
		e.wrap(offset(s.Pos()), commandEnd(s), "{ ", "; }")
	}
	if s.Background {
		e.wrap(offset(s.Semicolon), offset(s.Semicolon)+len("&"), "", noteJob)
	}
	if isBareWait(s.Cmd) && !s.Negated && s.Pos() == s.Cmd.Pos() && !hidesErrors(s) {
		e.replace(offset(s.Cmd.Pos()), offset(s.Cmd.End()), waitEach)
	}
}

func isBareWait(node syntax.Node) bool {
	call, ok := node.(*syntax.CallExpr)
	return ok && commandName(call) == "wait" && len(call.Args) == 1 && len(call.Assigns) == 0
}

// managesJobs reports whether a command shows that its script sees to its jobs itself, or stops them on purpose.
func managesJobs(node syntax.Node) bool {
	call, ok := node.(*syntax.CallExpr)
	if !ok || isBareWait(call) {
		return false
	}
	return commandName(call) == "wait" || slices.ContainsFunc(call.Args, func(arg *syntax.Word) bool {
		return slices.Contains([]string{"kill", "pkill", "killall", "disown"}, arg.Lit())
	})
}
