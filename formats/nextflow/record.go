package nextflow

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats/units"
)

// record is one task's cells.
type record struct {
	header columns
	cells  []string
}

// cell returns "" for a column that is absent, and for Nextflow's "-".
func (r record) cell(column string) string {
	if i := slices.Index(r.header, column); i >= 0 && i < len(r.cells) && strings.TrimSpace(r.cells[i]) != "-" {
		return strings.TrimSpace(r.cells[i])
	}
	return ""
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
	case blank(r.cells...) || strings.EqualFold(realtime, "realtime"): // traces joined end to end repeat the header
		return nil, nil
	case len(r.cells) < len(r.header) && !blank(r.header[len(r.cells):]...):
		return nil, fmt.Errorf("the row has %d cells and the header has %d; it may be cut short", len(r.cells), len(r.header))
	case !blank(r.cells[min(len(r.header), len(r.cells)):]...):
		return nil, fmt.Errorf("the row has %d cells and the header has %d; put a name that holds the separator in quotes", len(r.cells), len(r.header))
	case status != "" && !slices.Contains(statuses, status):
		return nil, fmt.Errorf("status: %q is not one of %s", r.cell("status"), strings.Join(statuses, ", "))
	case realtime == "" || !r.succeeded(status):
		return nil, nil
	}
	row = &workflow.HistoryRow{}
	row.Type, row.Node = r.cell("process"), r.cell("hostname")
	if row.Type == "" {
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
	row.RuntimeS, err = units.Seconds(realtime)
	if err != nil {
		return nil, fmt.Errorf("realtime: %w", err)
	}
	// The time only colours an estimate, so one that a spreadsheet has respelled is left out.
	if ms, err := strconv.ParseInt(r.cell("submit"), 10, 64); err == nil {
		row.Submitted = time.UnixMilli(ms).UTC()
	} else {
		row.Submitted, _ = time.Parse(time.DateTime, r.cell("submit"))
	}
	row.Usage = r.usage()
	return row, nil
}

// usage leaves out a cell that cannot be read, as the run time is of use without it.
func (r record) usage() workflow.Usage {
	peakBytes, _ := units.Bytes(binaryUnits.Replace(r.cell("peak_rss")))
	percent, _ := units.Number(strings.TrimSuffix(r.cell("%cpu"), "%"))
	return workflow.UsageOf(peakBytes, percent/100)
}

// Nextflow's kilobyte has 1,024 bytes.
var binaryUnits = strings.NewReplacer("KB", "KiB", "MB", "MiB", "GB", "GiB", "TB", "TiB")
