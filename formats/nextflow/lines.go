package nextflow

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// The most that is read ahead in search of a closing quote.
const (
	maxRowBytes = 16 << 20
	maxRowLines = 100_000
)

// line is a line of the file, or a CSV record that runs over several, cut into cells.
type line struct {
	number int
	cells  []string
}

// errorf returns an error that begins with the line's number.
func (l line) errorf(format string, args ...any) error {
	return fmt.Errorf("%d: %w", l.number, fmt.Errorf(format, args...))
}

// lineReader cuts text into cells. Spreadsheets write CSV, but Nextflow quotes nothing, not even
// a tag or a script that has quotes of its own. So its caller says when quotes are CSV's.
type lineReader struct {
	scanner   *bufio.Scanner
	separator string
	taken     int      // lines so far
	ahead     []string // lines that are scanned and not yet taken
}

// csvTest says whether to take a CSV record in place of the lines that it was parsed from.
type csvTest func(record []string, lines []line) (bool, error)

func newLineReader(text io.Reader, separator string, taken int) *lineReader {
	scanner := bufio.NewScanner(text)
	scanner.Buffer(nil, maxRowBytes)
	return &lineReader{scanner: scanner, separator: separator, taken: taken}
}

// next returns io.EOF after the last line.
func (r *lineReader) next(isCSV csvTest) (line, error) {
	if !r.scanAhead(1) {
		return line{}, r.endError()
	}
	first, count := r.split(0), 1
	record, lines := r.parseCSV(first)
	if record != nil {
		quoted, err := isCSV(record, lines)
		if err != nil {
			return line{}, err
		}
		if quoted {
			first.cells, count = record, len(lines)
		}
	}
	r.ahead = r.ahead[count:]
	r.taken += count
	return first, nil
}

func (r *lineReader) endError() error {
	at := line{number: r.taken + 1}
	err := r.scanner.Err()
	switch {
	case err == nil:
		return io.EOF
	case errors.Is(err, bufio.ErrTooLong):
		return at.errorf("the line is over the limit of %d MiB", maxRowBytes>>20)
	}
	return at.errorf("%w", err)
}

// scanAhead reports whether so many more lines are there.
func (r *lineReader) scanAhead(count int) bool {
	for len(r.ahead) < count && r.scanner.Err() == nil && r.scanner.Scan() {
		r.ahead = append(r.ahead, r.scanner.Text())
	}
	return len(r.ahead) >= count
}

func (r *lineReader) split(i int) line {
	return line{r.taken + i + 1, strings.Split(r.ahead[i], r.separator)}
}

// parseCSV returns the record that begins on the first line, or nil if that has no quoted cell or is not CSV.
func (r *lineReader) parseCSV(first line) (record []string, lines []line) {
	if !slices.ContainsFunc(first.cells, func(cell string) bool { return strings.HasPrefix(cell, `"`) }) {
		return nil, nil
	}
	count, quotes, size := 0, 0, 0
	for count == 0 || quotes%2 == 1 {
		if count == maxRowLines || size > maxRowBytes || !r.scanAhead(count+1) {
			return nil, nil
		}
		quotes += strings.Count(r.ahead[count], `"`)
		size += len(r.ahead[count])
		count++
	}
	parser := csv.NewReader(strings.NewReader(strings.Join(r.ahead[:count], "\n")))
	parser.Comma = rune(r.separator[0])
	record, err := parser.Read()
	if err != nil {
		return nil, nil
	}
	for i := range count {
		lines = append(lines, r.split(i))
	}
	return record, lines
}

func blank(cells ...string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}
