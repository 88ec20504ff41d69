// Package nextflow reads the trace files that Nextflow writes with -with-trace, in
// raw or human units, as a history.
//
// A trace gives no input size: rchar is known only after the run.
package nextflow

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/verge-runtime/verge/core/workflow"
)

// headerWithin is the number of lines, such as a spreadsheet's title, that may come first.
const headerWithin = 20

// realtimeColumn finds the header, and the separator beside its one required column.
var realtimeColumn = regexp.MustCompile(`(?i)([\t,;|])[ "]*realtime[ "]*(?:[\t,;|\r\n]|$)|^[ "]*realtime[ "]*([\t,;|])`)

// Read calls yield on each task that succeeded, until that returns false.
func Read(source string, text *bufio.Reader, yield func(*workflow.HistoryRow) bool) error {
	lines := findHeader(text)
	if lines == nil {
		return fmt.Errorf("%s: it is neither JSON nor a Nextflow trace, which has a column named realtime", source)
	}
	err := readRows(lines, yield)
	if err == nil || errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("%s:%w", source, err) // it begins with the line's number
}

// findHeader returns a reader whose next line is the header, or nil if there is none.
func findHeader(text *bufio.Reader) *lineReader {
	for skipped := range headerWithin + 1 {
		start, _ := text.Peek(text.Size()) // an error shows when the line is read
		first, _, _ := strings.Cut(string(start), "\n")
		if m := realtimeColumn.FindStringSubmatch(first); m != nil {
			return newLineReader(text, m[1]+m[2], skipped)
		}
		if _, err := text.ReadSlice('\n'); err != nil {
			break
		}
	}
	return nil
}

// isCSV never joins a line that is a whole row to the next, as a tag may have a stray quote.
func (c columns) isCSV(_ []string, from []line) (bool, error) {
	return len(from) == 1 || len(from[0].cells) != len(c), nil
}

func readRows(lines *lineReader, yield func(*workflow.HistoryRow) bool) error {
	header, err := readHeader(lines)
	if err != nil {
		return err
	}
	next := func() (line, error) { return lines.next(header.isCSV) }
	if l := newLayout(header); l != nil {
		header = l.used()
		next = (&multilineReader{layout: l, lines: lines}).next
	}
	for {
		l, err := next()
		if err != nil {
			return err
		}
		row, err := record{header, l.cells}.row()
		if err != nil {
			return l.errorf("%w", err)
		}
		if row != nil && !yield(row) {
			return nil
		}
	}
}

func readHeader(lines *lineReader) (header columns, err error) {
	l, err := lines.next(func([]string, []line) (bool, error) { return true, nil })
	if err != nil {
		return nil, err
	}
	for _, cell := range l.cells {
		if strings.ContainsRune(cell, '\r') {
			return nil, l.errorf("its lines end in a carriage return alone; save it with LF or CRLF")
		}
		column := strings.ToLower(strings.TrimSpace(cell))
		if slices.Contains(textColumns, column) && slices.Contains(header, column) {
			return nil, l.errorf("it has two columns named %s", column)
		}
		header = append(header, column)
	}
	if !slices.Contains(header, "name") && !slices.Contains(header, "process") {
		return nil, l.errorf("a trace needs a column named name or process")
	}
	return header, nil
}
