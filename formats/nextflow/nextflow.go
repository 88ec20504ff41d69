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
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats/units"
)

// headerWithin is the number of lines, such as a spreadsheet's title, that may come first.
const headerWithin = 20

var statuses = []string{"COMPLETED", "CACHED", "FAILED", "ABORTED", "NEW", "SUBMITTED", "RUNNING", "RETRIED"}

// realtimeColumn finds the header, and the separator beside its one required column.
var realtimeColumn = regexp.MustCompile(`(?i)([\t,;|])[ "]*realtime[ "]*(?:[\t,;|\r\n]|$)|^[ "]*realtime[ "]*([\t,;|])`)

// Read calls yield on each task that succeeded, until that returns false.
func Read(source string, text *bufio.Reader, yield func(*workflow.HistoryRow) bool) error {
	skipped, separator := 0, ""
	for ; separator == ""; skipped++ {
		start, _ := text.Peek(text.Size()) // an error shows when the line is read
		line, _, _ := strings.Cut(string(start), "\n")
		if m := realtimeColumn.FindStringSubmatch(line); m != nil {
			separator = m[1] + m[2]
			break
		}
		if _, err := text.ReadSlice('\n'); err != nil || skipped == headerWithin {
			return fmt.Errorf("%s: it is neither JSON nor a Nextflow trace, which has a column named realtime", source)
		}
	}
	records := rows{lines: bufio.NewScanner(text), separator: separator, read: skipped}
	records.lines.Buffer(nil, maxRowBytes)
	header, err := records.next(0)
	if err == nil {
		header, err = readHeader(header)
	}
	records.width = len(header)
	// A script or an environment runs over several lines. In the last column, those are passed over.
	long := func(column string) bool { return column == "script" || column == "env" }
	least, trailing := 0, len(header) > 0 && long(header[len(header)-1])
	if slices.ContainsFunc(header[:max(len(header)-1, 0)], long) {
		least = len(header)
	} else if trailing {
		header = header[:len(header)-1]
	}
	for err == nil {
		r := record{header: header}
		if r.cells, err = records.next(least); trailing {
			r.cells = r.cells[:min(len(r.cells), len(header))]
		}
		if err != nil || trailing && !r.looksWhole() {
			continue
		}
		var row *workflow.HistoryRow
		if row, err = r.row(); row != nil && !yield(row) {
			return nil
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	} else if slices.ContainsFunc(header, long) || trailing {
		err = fmt.Errorf("%w (if a script or env holds the separator, leave that column out)", err)
	}
	return fmt.Errorf("%s:%d: %w", source, records.first, err)
}

func readHeader(cells []string) (header []string, err error) {
	for _, c := range cells {
		if strings.ContainsRune(c, '\r') {
			return nil, errors.New("its lines end in a carriage return alone; save it with LF or CRLF")
		}
		header = append(header, strings.ToLower(strings.TrimSpace(c)))
	}
	if !slices.Contains(header, "name") && !slices.Contains(header, "process") {
		return nil, errors.New("a trace needs a column named name or process")
	}
	return header, nil
}

type record struct{ header, cells []string }

// cell returns "" for a column that is absent, and for Nextflow's "-".
func (r record) cell(column string) string {
	if i := slices.Index(r.header, column); i >= 0 && i < len(r.cells) && strings.TrimSpace(r.cells[i]) != "-" {
		return strings.TrimSpace(r.cells[i])
	}
	return ""
}

func blank(cells []string) bool { return strings.TrimSpace(strings.Join(cells, "")) == "" }

// looksWhole tells a row from a line of a script.
func (r record) looksWhole() bool {
	return len(r.cells) == len(r.header) && (!slices.Contains(r.header, "status") || slices.Contains(statuses, strings.ToUpper(r.cell("status"))))
}

// succeeded goes by the status or, with no such column, by the exit code.
func (r record) succeeded(status string) bool {
	if status == "" {
		return !slices.Contains(r.header, "exit") || r.cell("exit") == "0"
	}
	return status == "COMPLETED" || status == "CACHED"
}

// row returns nil for a record that teaches nothing.
func (r record) row() (row *workflow.HistoryRow, err error) {
	status, realtime := strings.ToUpper(r.cell("status")), r.cell("realtime")
	switch {
	case blank(r.cells) || strings.EqualFold(realtime, "realtime"): // traces joined end to end repeat the header
		return nil, nil
	case len(r.cells) < len(r.header) && !blank(r.header[len(r.cells):]):
		return nil, fmt.Errorf("the row has %d cells and the header has %d; it may be cut short", len(r.cells), len(r.header))
	case !blank(r.cells[min(len(r.header), len(r.cells)):]):
		return nil, fmt.Errorf("the row has %d cells and the header has %d; put a name that holds the separator in quotes", len(r.cells), len(r.header))
	case status != "" && !slices.Contains(statuses, status):
		return nil, fmt.Errorf("status: %q is not one of %s", r.cell("status"), strings.Join(statuses, ", "))
	case realtime == "" || !r.succeeded(status):
		return nil, nil
	}
	row = &workflow.HistoryRow{}
	if row.Type, row.Node = r.cell("process"), r.cell("hostname"); row.Type == "" {
		process, _, _ := strings.Cut(r.cell("name"), "(") // its tag follows
		row.Type = strings.TrimSpace(process)
	}
	if row.Type == "" {
		return nil, errors.New("the task has no name")
	} else if !utf8.ValidString(row.Type + row.Node) {
		return nil, errors.New("a name is not UTF-8; save the file as UTF-8")
	}
	if _, err := strconv.ParseUint(realtime, 10, 64); err == nil {
		realtime += "ms"
	} else if _, err := units.Number(realtime); err == nil {
		return nil, fmt.Errorf("realtime: %q is ambiguous: it has no unit, and raw milliseconds are whole numbers", realtime)
	}
	if row.RuntimeS, err = units.Seconds(realtime); err != nil {
		return nil, fmt.Errorf("realtime: %w", err)
	}
	// The time only colours an estimate, so one that a spreadsheet has respelled is left out.
	if ms, err := strconv.ParseInt(r.cell("submit"), 10, 64); err == nil {
		row.Submitted = time.UnixMilli(ms).UTC()
	} else {
		row.Submitted, _ = time.Parse(time.DateTime, r.cell("submit"))
	}
	return row, nil
}
