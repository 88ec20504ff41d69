package script

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A command fails either as a step that went wrong, or as a question whose answer is no. Where bash cannot
// tell which, the text must. In doubt it is a question, which leaves the script as bash would run it.

var (
	// searchers answer no with status 1, and keep higher ones for errors.
	searchers = strings.Fields(`grep egrep fgrep zgrep rg pgrep cmp diff`)
	// questionWords count as a command, and as its first arguments: `sudo test`, `git diff`.
	questionWords = slices.Concat(searchers, strings.Fields(`[ test true false : let expr read getopts shopt command type hash which
		kill pkill killall pidof ps lsof fuser flock id getent ls stat readlink mountpoint findmnt tty jq yq
		ping ping6 nc host nslookup pg_isready dpkg dpkg-query rpm pkg-config status inspect rev-parse show-ref merge-base ls-files`))
	questionName = regexp.MustCompile(`^(is|has|have|can|should|needs?)[_-]|exists$|^--(quiet|check|version|spider)$`)
)

// isQuestion reports whether any part of a statement is one.
func (e *editor) isQuestion(s *syntax.Stmt) bool {
	return contains(s, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.TestClause, *syntax.ArithmCmd, *syntax.LetClause:
			return true
		case *syntax.BinaryCmd:
			return n.Op == syntax.OrStmt
		case *syntax.Stmt:
			return n.Negated || hidesErrors(n) || slices.ContainsFunc(n.Redirs, discards)
		case *syntax.CallExpr:
			return e.asks(n)
		}
		return false
	})
}

func (e *editor) asks(call *syntax.CallExpr) bool {
	const leadingWords = 3
	isFlag := len(call.Args) == 1 && call.Args[0].Lit() == "" // as in `$verbose && echo`
	if isFlag || e.functions[commandName(call)] {
		return true
	}
	for i, arg := range call.Args[:min(len(call.Args), leadingWords)] {
		word := arg.Lit()
		if i == 0 {
			word = path.Base(word)
		}
		if slices.Contains(questionWords, word) || questionName.MatchString(word) {
			return true
		}
	}
	return false
}

// hidesErrors reports whether a statement discards its error output, which shows that errors are expected.
func hidesErrors(s *syntax.Stmt) bool {
	outputHidden := false
	for _, r := range s.Redirs {
		ofErrors := r.N != nil && r.N.Value == "2"
		switch target := r.Word.Lit(); {
		case target == "/dev/null" && (ofErrors || r.Op == syntax.RdrAll || r.Op == syntax.AppAll || r.Op == syntax.DplOut):
			return true
		case ofErrors && (target == "-" || target == "1" && outputHidden):
			return true
		case discards(r):
			outputHidden = true
		}
	}
	return false
}

func discards(r *syntax.Redirect) bool { return r.Word.Lit() == "/dev/null" && r.Op != syntax.RdrIn }

func contains(root syntax.Node, matches func(syntax.Node) bool) bool {
	found := false
	syntax.Walk(root, func(node syntax.Node) bool {
		found = found || matches(node)
		return !found
	})
	return found
}
