package nextflow

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	maxRowBytes = 16 << 20
	maxRowLines = 2000
)

// rows cuts text into cells. Nextflow quotes nothing, not even a script of many lines or a
// tag that has quotes of its own. Spreadsheets write CSV.
type rows struct {
	lines     *bufio.Scanner
	separator string
	width     int // of the header
	read      int // lines so far
	first     int // the line on which the last row began
}

// next returns a row, and takes further lines until it has at least so many cells.
func (r *rows) next(least int) ([]string, error) {
	r.first = r.read + 1
	var text []byte
	var cells []string
	for open := true; open || len(cells) < least && !blank(cells); text = append(text, ' ') {
		more := r.lines.Scan()
		if errors.Is(r.lines.Err(), bufio.ErrTooLong) || len(text) > maxRowBytes || r.read-r.first >= maxRowLines {
			return nil, fmt.Errorf("the row is over the limit of %d MiB or %d lines; a quote may not be closed", maxRowBytes>>20, maxRowLines)
		} else if err := r.lines.Err(); err != nil || !more && cells != nil {
			return cells, err
		} else if !more {
			return nil, io.EOF
		}
		r.read, text = r.read+1, append(text, r.lines.Bytes()...)
		cells, open = r.split(string(text))
	}
	return cells, nil
}

// split reads a row as CSV if it is that, and reports whether it goes on within quotes.
func (r *rows) split(text string) (cells []string, open bool) {
	if quotes := strings.Count(text, `"`); quotes > 0 {
		quoted := csv.NewReader(strings.NewReader(text))
		quoted.Comma = rune(r.separator[0])
		cells, err := quoted.Read()
		if err == nil {
			return cells, false
		}
		open = quotes%2 == 1 && errors.Is(err, csv.ErrQuote) && strings.Count(text, r.separator)+1 != r.width
	}
	return strings.Split(text, r.separator), open
}
