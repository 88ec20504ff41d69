package script

import "mvdan.cc/sh/v3/syntax"

// Bash takes an error in (( )), in the head of a for (( )) or in [[ -gt ]] for a mere "false".
// Within $(( )), the same expression has the same value, but its errors end the script.

// checkArithmetic leaves alone a test with a redirection, since 2>/dev/null shows that errors are expected.
func (e *editor) checkArithmetic(s *syntax.Stmt) {
	switch cmd := s.Cmd.(type) {
	case *syntax.ForClause:
		if loop, ok := cmd.Loop.(*syntax.CStyleLoop); ok {
			e.expand(loop.Init)
			e.expand(loop.Cond)
			e.expand(loop.Post)
		}
	case *syntax.ArithmCmd:
		if len(s.Redirs) == 0 {
			e.expand(cmd.X)
		}
	case *syntax.TestClause:
		if len(s.Redirs) == 0 {
			e.checkTest(cmd.X)
		}
	}
}

func (e *editor) expand(expression syntax.Node) {
	if expression != nil {
		e.wrap(offset(expression.Pos()), offset(expression.End()), "$(( ", " ))")
	}
}

func (e *editor) checkTest(test syntax.TestExpr) {
	switch t := test.(type) {
	case *syntax.ParenTest:
		e.checkTest(t.X)
	case *syntax.UnaryTest:
		e.checkTest(t.X)
	case *syntax.BinaryTest:
		switch t.Op {
		case syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr:
			e.expand(soleExpansion(t.X))
			e.expand(soleExpansion(t.Y))
		default:
			e.checkTest(t.X)
			e.checkTest(t.Y)
		}
	}
}

// soleExpansion returns the $name or $(command) that is the whole of an operand, but for quotes, or nil.
func soleExpansion(operand syntax.TestExpr) syntax.Node {
	word, ok := operand.(*syntax.Word)
	if !ok || len(word.Parts) != 1 {
		return nil
	}
	part := word.Parts[0]
	if quoted, ok := part.(*syntax.DblQuoted); ok && len(quoted.Parts) == 1 {
		part = quoted.Parts[0]
	}
	switch part.(type) {
	case *syntax.ParamExp, *syntax.CmdSubst:
		return part
	}
	return nil
}
