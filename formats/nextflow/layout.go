package nextflow

import (
	"slices"
	"strings"
	"unicode"
)

// layout is a header that has a script or an env. A row is then
//
//	head TEXT tail    or    head TEXT middle TEXT tail
//
// where a text may run over many lines, and the other parts each lie on one. Head and tail
// may be empty. If no used or telltale column lies between script and env, they count as one text.
type layout struct {
	header             columns
	head, middle, tail columns
	first, last        columns // of the text after the head and of that before the tail
}

// newLayout returns nil for a header whose rows are each one line.
func newLayout(header columns) *layout {
	var texts []int
	for i, column := range header {
		if slices.Contains(textColumns, column) {
			texts = append(texts, i)
		}
	}
	if texts == nil {
		return nil
	}
	from, to := texts[0], texts[len(texts)-1]+1
	between := header[from:to]
	l := &layout{header: header, head: header[:from], tail: header[to:], first: between, last: between}
	if between.hasAny(usedColumns) || between.hasAny(telltaleColumns) {
		l.first, l.middle, l.last = header[from:from+1], header[from+1:to-1], header[to-1:to]
	}
	return l
}

// used returns the columns of a row that is read by this layout.
func (l *layout) used() columns { return slices.Concat(l.head, l.middle, l.tail) }

// unframed reports whether a text is both first and last, so that no cell marks where a row ends.
func (l *layout) unframed() bool { return len(l.head)+len(l.tail) == 0 }

func indented(cells []string) bool {
	return cells[0] == "" || strings.IndexFunc(cells[0], unicode.IsSpace) == 0
}

// opens reports whether a line could be a row's first.
func (l *layout) opens(cells []string) bool {
	if len(l.head) == 0 {
		return true
	}
	// An editor may have trimmed the separator from the end of the line.
	enough := len(cells) > len(l.head) || l.head.hasAny(telltaleColumns)
	return enough && !indented(cells) && l.head.match(cells)
}

// closes reports whether a line, less any head or middle, could be a row's last.
func (l *layout) closes(cells []string) bool {
	return len(cells) > len(l.tail) && l.tail.match(cells[len(cells)-len(l.tail):])
}

// middles returns the places in a line, less any head, at which the middle could begin.
func (l *layout) middles(cells []string) (places []int) {
	for at := 1; len(l.middle) > 0 && at+len(l.middle) < len(cells); at++ {
		if l.middle.match(cells[at:]) {
			places = append(places, at)
		}
	}
	// On a line that is a whole row, cells of the tail may look like the middle.
	overlapsTail := func(at int) bool { return at+len(l.middle)+len(l.tail) >= len(cells) }
	if len(places) > 1 && l.closes(cells) && !overlapsTail(places[0]) {
		return slices.DeleteFunc(places, overlapsTail)
	}
	return places
}

// resemblesRow reports whether a line of a text is so like a part of a row that it may be a damaged one.
// To pass over that would lose a task, or give one task another's run time.
func (l *layout) resemblesRow(cells []string, separator string) bool {
	if len(cells) == 1 {
		return false
	}
	if l.unframed() && len(l.middles(cells)) > 0 {
		return true
	}
	afterText := slices.Concat(l.middle, l.tail)
	if indented(cells) {
		// Only a script's last line has cells after its indentation.
		if !blank(cells[0]) || len(afterText) == 0 {
			return false
		}
		fits, misfits := l.tail.compare(cells[1:])
		nearlyCloses := cells[0] != "" && len(cells) == 1+len(l.tail) && fits > 0 && misfits == 1
		return nearlyCloses || afterText.telltaleIn(cells) || separator != "\t" && len(l.first) == 1 && !blank(cells...)
	}
	fits, misfits := l.head.compare(cells)
	hasHead := len(l.head) > 0 && len(cells) > len(l.head)
	return l.header.telltaleIn(cells) || hasHead && (fits >= 3 && misfits <= 1 || fits > 0 && cells[len(cells)-1] == "")
}
