// Package nextflow reads the trace files that Nextflow writes with -with-trace, in
// raw or human units, as a history.
//
// A trace gives no input size: rchar is known only after the run.
package nextflow

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats/units"
)

const (
	maxRowBytes = 16 << 20
	// headerWithin is the number of lines, such as a spreadsheet's title, that may come first.
	headerWithin = 20
)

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
	limited := &io.LimitedReader{R: text, N: maxRowBytes}
	records := csv.NewReader(limited)
	records.Comma, records.LazyQuotes, records.FieldsPerRecord = rune(separator[0]), true, -1
	var header []string
	for ; ; limited.N = maxRowBytes {
		cells, err := records.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		var row *workflow.HistoryRow
		switch {
		case limited.N == 0:
			err = fmt.Errorf("the row is over the limit of %d MiB", maxRowBytes>>20)
		case header == nil:
			header, err = readHeader(cells)
		default:
			row, err = record{header, cells}.row()
		}
		if err != nil {
			line, _ := records.FieldPos(0)
			return fmt.Errorf("%s:%d: %w", source, skipped+line, err)
		}
		if row != nil && !yield(row) {
			return nil
		}
	}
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

// row returns nil for a record that teaches nothing.
func (r record) row() (row *workflow.HistoryRow, err error) {
	status, realtime := strings.ToUpper(r.cell("status")), r.cell("realtime")
	switch {
	case blank(r.cells) || strings.EqualFold(realtime, "realtime"): // traces joined end to end repeat the header
		return nil, nil
	case len(r.cells) <= slices.Index(r.header, "realtime") || !blank(r.cells[min(len(r.header), len(r.cells)):]):
		return nil, fmt.Errorf("the row has %d cells and the header has %d; put a name that holds the separator in quotes", len(r.cells), len(r.header))
	case status != "" && !slices.Contains(statuses, status):
		return nil, fmt.Errorf("status: %q is not one of %s", r.cell("status"), strings.Join(statuses, ", "))
	case realtime == "" || status != "" && status != "COMPLETED" && status != "CACHED":
		return nil, nil
	}
	row = &workflow.HistoryRow{}
	if row.Type, row.Node = r.cell("process"), r.cell("hostname"); row.Type == "" {
		row.Type, _, _ = strings.Cut(r.cell("name"), " (") // a process's name has no spaces, and its tag follows
	}
	if row.Type == "" {
		return nil, errors.New("the task has no name")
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
