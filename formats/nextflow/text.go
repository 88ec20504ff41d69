package nextflow

import (
	"regexp"
	"slices"
	"strings"
)

var assignment = regexp.MustCompile(`^\w+=`)

// text is the outline of a script or an env. Nextflow writes a script as it stands in the
// process: on one line, or as a block that begins after a line break and ends with the
// indentation of its closing quotes. An env is a line for each variable, and ends with a line break.
// Where a text has neither outline, a line of it may have been taken for a row.
type text struct {
	columns columns
	start   line // its cells on its first line
	end     line // and on its last so far
	hasBody bool // whether a line after the first has been seen
	hasMore bool // whether any such line is not empty
	inset   bool // whether the second line is indented
}

func newText(c columns, start line) text { return text{columns: c, start: start, end: start} }

func (t *text) add(l line) {
	if !t.hasBody {
		t.hasBody, t.inset = true, indented(l.cells) && !blank(l.cells...)
	}
	t.hasMore = t.hasMore || strings.Join(l.cells, "") != ""
	t.end = l
}

// trimEnd keeps so many cells of the last line.
func (t *text) trimEnd(cells int) { t.end.cells = t.end.cells[:cells] }

func (t *text) isEmpty() bool { return !t.hasMore && blank(t.start.cells...) }

// startsBlock reports whether the text begins as one of several lines should.
func (t *text) startsBlock() bool {
	cells := t.start.cells
	if len(t.columns) == 1 && !blank(cells...) {
		return t.columns[0] == "env" && assignment.MatchString(cells[0])
	}
	// Of a script and an env that are read as one text, either may be the first to have several lines.
	return blank(cells[len(cells)-1]) || slices.ContainsFunc(cells, assignment.MatchString)
}

// startsOddly reports whether the text could be the rest of an earlier one.
func (t *text) startsOddly() bool { return t.hasMore && !t.startsBlock() }

// endsOddly reports whether the text could go on.
func (t *text) endsOddly() bool {
	if len(t.columns) > 1 {
		return t.hasBody && !blank(t.end.cells[0])
	}
	return t.hasBody && !blank(t.end.cells...)
}

// leftOpen reports whether the text is a block that lacks the indentation of its closing quotes.
func (t *text) leftOpen() bool {
	return t.hasBody && t.startsBlock() && (t.endsOddly() || t.inset && slices.Equal(t.end.cells, []string{""}))
}

// looksComplete reports whether the text so far has one of the usual outlines.
func (t *text) looksComplete() bool {
	if t.hasBody {
		return !t.endsOddly()
	}
	return !t.startsBlock()
}

// couldContinue reports whether the text could be the rest of a block that was left open.
func (t *text) couldContinue(open *text) bool {
	if t.hasBody && !t.startsBlock() {
		return true
	}
	startsWithCommand := t.columns[0] == "script" && !blank(t.start.cells[0])
	return open.endsOddly() && slices.Equal(t.columns, open.columns) && (!t.hasBody || startsWithCommand)
}
