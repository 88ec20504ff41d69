package nextflow

import (
	"regexp"
	"slices"
	"strings"
)

var (
	statuses = []string{"COMPLETED", "CACHED", "FAILED", "ABORTED", "NEW", "SUBMITTED", "RUNNING", "RETRIED"}

	// textColumns may hold anything, line breaks and the separator included.
	textColumns = []string{"script", "env"}
	// usedColumns are those that go into a history.
	usedColumns = []string{"name", "process", "status", "exit", "realtime", "submit", "hostname"}
	// telltaleColumns have values that a script does not hold by chance.
	telltaleColumns = []string{"status", "hash"}
)

// patterns say what a column's cells look like, in raw or human units. Other columns may hold anything.
var patterns = func() map[string]*regexp.Regexp {
	const amounts = "submit start complete duration %cpu %mem rss vmem peak_rss peak_vmem rchar wchar " +
		"syscr syscw read_bytes write_bytes attempt cpus memory disk time vol_ctxt inv_ctxt"
	all := map[string]*regexp.Regexp{}
	for columns, pattern := range map[string]string{
		"name process": `[\pL_][\pL\pN_:.$-]*(\pZ*\(.*\))?`,
		"status":       strings.Join(statuses, "|"),
		"hash":         `[0-9a-f]{2}/[0-9a-f]{6,}|-`,
		"workdir":      `\S*[/\\].*|-`,
		"task_id exit": `-?[\d.]*`,
		"realtime":     `(\d[\d.,]*\pZ*(ms|s|m|h|d)?\pZ*)+|-`,
		amounts:        `-?(\d.*)?`,
	} {
		compiled := regexp.MustCompile(`(?i)^(` + pattern + `)$`)
		for column := range strings.FieldsSeq(columns) {
			all[column] = compiled
		}
	}
	return all
}()

// columns are neighbours in the header.
type columns []string

func (c columns) hasAny(names []string) bool {
	return slices.ContainsFunc(c, func(column string) bool { return slices.Contains(names, column) })
}

// compare counts the leading cells that do and do not fit their column's pattern.
func (c columns) compare(cells []string) (fits, misfits int) {
	for i, column := range c {
		switch pattern := patterns[column]; {
		case i >= len(cells):
			misfits++
		case pattern == nil:
		case pattern.MatchString(strings.TrimSpace(cells[i])):
			fits++
		default:
			misfits++
		}
	}
	return fits, misfits
}

// match reports whether the leading cells could be those of the columns.
func (c columns) match(cells []string) bool {
	if len(cells) < len(c) {
		return false
	}
	for i, column := range c {
		pattern := patterns[column]
		if pattern != nil && !pattern.MatchString(strings.TrimSpace(cells[i])) {
			return false
		}
	}
	return true
}

// telltaleIn reports whether any of the cells is a value of a telltale column among c.
func (c columns) telltaleIn(cells []string) bool {
	return slices.ContainsFunc(telltaleColumns, func(column string) bool {
		return slices.Contains(c, column) && slices.ContainsFunc(cells, func(cell string) bool {
			return cell != "-" && patterns[column].MatchString(cell)
		})
	})
}

// repeatedBy reports whether a line is the header again, as in traces that were joined end to end.
func (c columns) repeatedBy(l line) bool {
	return slices.EqualFunc(c, l.cells, func(column, cell string) bool { return strings.EqualFold(column, strings.TrimSpace(cell)) })
}
