package script

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// All that is added to a script goes on the lines that it has, so that bash's line numbers stay true.
const (
	// options stop a script at a failing line or stage. The bash of macOS lacks inherit_errexit.
	options = "set -eo pipefail; shopt -s inherit_errexit 2>/dev/null || :; "
	// nameLine says where a script stopped, since a command such as grep fails without a word.
	nameLine = `trap 'case $- in *e*) echo "[verge: line $LINENO failed with status $?]" >&2; esac' ERR; `

	// These go around each stage that writes to a pipe, and turn its death by SIGPIPE into a
	// success. An ERR trap could forgive that too, but only after `if yes | grep -q y` had taken the wrong branch.
	beforeWriter = "{ trap '[ $? != 141 ] || exit 0' EXIT; ( "
	afterWriter  = " ); } "
	// afterNegation makes a line such as `! grep ERROR log` stop the script, which set -e does not.
	afterNegation = " || false"
)

// strict returns a bash script that fails when any line of it, or any stage of a pipe, fails.
func strict(text string) string {
	prelude := options
	if strings.Contains(strings.TrimSpace(text), "\n") {
		prelude += nameLine
	}
	if !strings.ContainsAny(text, "|!") {
		return prelude + text
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return prelude + text // bash will say what is wrong with it
	}
	e := editor{text: text, operands: map[*syntax.Stmt]bool{}}
	syntax.Walk(file, e.visit)
	return prelude + e.apply()
}

// editor gathers what is to be inserted in a script.
type editor struct {
	text       string
	operands   map[*syntax.Stmt]bool // of && and ||, whose failure is not the script's
	insertions []insertion
}

type insertion struct {
	offset int
	text   string
}

func (e *editor) visit(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.BinaryCmd:
		e.operands[n.X], e.operands[n.Y] = true, true
		if isPipe(n) {
			e.wrapWriter(n)
		}
	case *syntax.Stmt:
		if n.Negated && !n.Background && !e.operands[n] {
			e.checkNegation(n)
		}
	}
	return true
}

func isPipe(c *syntax.BinaryCmd) bool { return c.Op == syntax.Pipe || c.Op == syntax.PipeAll }

// wrapWriter wraps the stage just before a pipe's operator.
func (e *editor) wrapWriter(pipe *syntax.BinaryCmd) {
	writer := pipe.X
	if earlier, ok := writer.Cmd.(*syntax.BinaryCmd); ok && isPipe(earlier) {
		writer = earlier.Y
	}
	end := int(pipe.OpPos.Offset())
	start := end
	if writer.Cmd != nil {
		start = int(writer.Cmd.Pos().Offset())
	}
	if len(writer.Redirs) > 0 {
		start = min(start, int(writer.Redirs[0].Pos().Offset()))
	}
	if !strings.HasPrefix(e.text[end:], "|") {
		return // the parser counts escapes within backquotes in its own way
	}
	// Setting the trap would change the status that such a stage is about to print.
	if _, simple := writer.Cmd.(*syntax.CallExpr); simple && readsStatus(e.text[start:end]) {
		return
	}
	e.insertions = append(e.insertions, insertion{start, beforeWriter}, insertion{end, afterWriter})
}

func readsStatus(command string) bool {
	return strings.Contains(command, "$?") || strings.Contains(command, "${?}") || strings.Contains(command, "PIPESTATUS")
}

func (e *editor) checkNegation(line *syntax.Stmt) {
	end := line.End()
	if line.Semicolon.IsValid() {
		end = line.Semicolon
	}
	// With a here-document, the statement ends lines below its command.
	if strings.Contains(e.text[line.Pos().Offset():end.Offset()], "<<") {
		return
	}
	e.insertions = append(e.insertions, insertion{int(end.Offset()), afterNegation})
}

func (e *editor) apply() string {
	slices.SortStableFunc(e.insertions, func(a, b insertion) int { return cmp.Compare(a.offset, b.offset) })
	var out strings.Builder
	done := 0
	for _, in := range e.insertions {
		out.WriteString(e.text[done:in.offset])
		out.WriteString(in.text)
		done = in.offset
	}
	out.WriteString(e.text[done:])
	return out.String()
}
