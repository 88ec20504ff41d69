package nextflow

import (
	"errors"
	"io"
	"slices"
	"strings"
)

const (
	addTelltale = "in trace.fields, put status beside it or leave it out"
	leaveOut    = "leave script and env out of trace.fields"
)

// multilineReader reads a trace that has a script or an env, which Nextflow neither quotes nor escapes.
// A row ends where a line that could close one is followed by a line that could open one. If a script
// could have made that appearance, the trace is refused.
type multilineReader struct {
	*layout
	lines    *lineReader
	opening  *line // the next row's first line, if that has been read
	openText *text // the last block, if that was left open
}

// next returns the cells of the layout's used columns, or io.EOF.
func (r *multilineReader) next() (line, error) {
	first, err := r.firstLine()
	if err != nil {
		return line{}, err
	}
	row := line{first.number, slices.Clone(first.cells[:len(r.head)])}
	rest := line{first.number, first.cells[len(r.head):]}
	if len(rest.cells) == 0 {
		rest.cells = []string{"-"}
	}
	t := newText(r.first, rest)
	if len(r.middle) > 0 {
		middle, err := r.readToMiddle(&t)
		if err != nil {
			return line{}, err
		}
		row.cells = append(row.cells, middle...)
	}
	tail, err := r.readToTail(&t)
	row.cells = append(row.cells, tail...)
	return row, err
}

func (r *multilineReader) nextLine() (line, error) {
	for {
		l, err := r.lines.next(r.isCSV)
		if err != nil || !r.header.repeatedBy(l) {
			return l, err
		}
	}
}

// isCSV accepts a record that is a whole row, and drops its texts, whose ends are then certain.
func (r *multilineReader) isCSV(record []string, lines []line) (bool, error) {
	if len(record) != len(r.header) || !r.header.match(record) {
		return false, nil
	}
	for i, column := range r.header {
		if !slices.Contains(textColumns, column) {
			continue
		}
		// Two scripts that each have a stray quote look like one quoted cell. Quotes around a block are not stray.
		first, rest, _ := strings.Cut(record[i], "\n")
		if !blank(first) && !assignment.MatchString(first) && r.spansRows(first, rest) {
			return false, lines[0].errorf("the quoted %s could be one cell, or hold further rows; %s", column, leaveOut)
		}
		record[i] = "-"
	}
	return true, nil
}

// spansRows reports whether a quoted cell's lines hold the end of one row and the start of another.
func (r *multilineReader) spansRows(first, rest string) bool {
	before := strings.Split(first, r.lines.separator)
	for text := range strings.Lines(rest) {
		cells := strings.Split(strings.TrimSuffix(text, "\n"), r.lines.separator)
		if len(r.middles(before)) > 0 || !r.unframed() && r.closes(before) && r.opens(cells) {
			return true
		}
		before = cells
	}
	return false
}

func (r *multilineReader) firstLine() (line, error) {
	if r.opening != nil {
		first := *r.opening
		r.opening = nil
		return first, nil
	}
	for {
		l, err := r.nextLine()
		switch {
		case err != nil:
			return line{}, err
		case r.opens(l.cells):
			return l, nil
		case !blank(l.cells...):
			return line{}, r.badOpening(l)
		}
	}
}

func (r *multilineReader) badOpening(l line) error {
	found := l.cells[:min(len(l.cells), len(r.head))]
	return l.errorf("a row must begin with a value for each of %v and then its %s, but this begins with %.40q", r.head, r.first[0], found)
}

// readToMiddle passes over a row's first text, and leaves t at the start of its second.
func (r *multilineReader) readToMiddle(t *text) ([]string, error) {
	for {
		current := t.end
		places := r.middles(current.cells)
		if len(places) > 1 {
			return nil, current.errorf("more than one part of this line could be %v; %s", r.middle, leaveOut)
		}
		if len(places) == 1 {
			from, to := places[0], places[0]+len(r.middle)
			t.trimEnd(from)
			err := r.check(t, r.middle, true)
			*t = newText(r.last, line{current.number, current.cells[to:]})
			return current.cells[from:to], err
		}
		if err := r.checkPassedOver(t); err != nil {
			return nil, err
		}
		l, err := r.nextLine()
		if errors.Is(err, io.EOF) && !r.unframed() && (len(r.head) > 0 || !t.isEmpty()) {
			return nil, t.start.errorf("the row has no %v after its %s; it may be cut short", r.middle, r.first[0])
		}
		if err != nil {
			return nil, err
		}
		t.add(l)
	}
}

// readToTail passes over a row's last text.
func (r *multilineReader) readToTail(t *text) ([]string, error) {
	for {
		closed := r.closes(t.end.cells)
		if closed && len(r.head) == 0 && (!r.unframed() || t.looksComplete()) {
			return r.cutTail(t, true)
		}
		l, err := r.nextLine()
		for err == nil && closed && len(r.tail) > 0 && blank(l.cells...) {
			l, err = r.nextLine()
		}
		switch {
		case errors.Is(err, io.EOF) && closed:
			return r.cutTail(t, false)
		case errors.Is(err, io.EOF) && (len(r.head)+len(r.middle) > 0 || !t.isEmpty()):
			return nil, t.start.errorf("the row has no %v after its %s; it may be cut short", r.tail, r.last[len(r.last)-1])
		case err != nil:
			return nil, err
		case closed && len(r.head) > 0 && r.opens(l.cells):
			r.opening = &l
			return r.cutTail(t, true)
		case closed && len(r.tail) > 0 && t.hasBody && blank(t.end.cells[0]) && !indented(l.cells) && len(l.cells) > len(r.head):
			return nil, r.badOpening(l) // the block before it has ended as usual
		}
		if err := r.checkPassedOver(t); err != nil {
			return nil, err
		}
		t.add(l)
	}
}

func (r *multilineReader) cutTail(t *text, followed bool) ([]string, error) {
	from := len(t.end.cells) - len(r.tail)
	tail := t.end.cells[from:]
	t.trimEnd(from)
	return tail, r.check(t, slices.Concat(r.tail, r.head), followed)
}

// checkPassedOver refuses the text's last line so far if that may belong to a damaged row.
func (r *multilineReader) checkPassedOver(t *text) error {
	doubtful := r.header.telltaleIn(t.end.cells)
	if t.hasBody {
		doubtful = r.resemblesRow(t.end.cells, r.lines.separator)
	}
	if doubtful {
		return t.end.errorf("this could be a damaged row, or a line of a script or an env; mend it, or %s", leaveOut)
	}
	return nil
}

// check refuses a text if the cells that were taken to end it, or to end an earlier one, could be part of a script.
func (r *multilineReader) check(t *text, after columns, followed bool) error {
	certain := after.hasAny(telltaleColumns)
	switch {
	case r.openText != nil && t.couldContinue(r.openText):
		return t.start.errorf("this could be a row, or part of the script or env that begins on line %d; %s", r.openText.start.number, leaveOut)
	case !certain && t.startsOddly():
		return t.start.errorf("a script or an env begins within this line and runs on, so its lines cannot be told from rows; %s", addTelltale)
	case !certain && followed && t.endsOddly():
		return t.end.errorf("the script or env that begins on line %d could end here or go on; %s", t.start.number, addTelltale)
	case t.leftOpen():
		r.openText = new(*t)
	case t.hasBody && r.openText != nil && slices.Equal(t.columns, r.openText.columns):
		r.openText = nil
	}
	if !t.hasBody {
		return nil
	}
	return r.checkPassedOver(t)
}
