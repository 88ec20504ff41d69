// Package ibk is the windowed nearest neighbour of the run-time paper: WEKA's IBk with
// its defaults, which are Euclidean distance over columns scaled to their range, and a
// difference of 0 or 1 in the one nominal column.
package ibk

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// Window holds the latest rows, by column. Exported fields are the stored state.
type Window struct {
	Columns [][]float64
	Nominal []uint32
	Targets []float64
}

// Add appends a row, and drops the oldest beyond size. A row wider than those before
// gives them zeros in its new columns.
func (w *Window) Add(row []float64, nominal uint32, target float64, size int) {
	for len(w.Columns) < len(row) {
		w.Columns = append(w.Columns, make([]float64, len(w.Targets)))
	}
	drop := max(len(w.Targets)+1-size, 0)
	for c := range w.Columns {
		w.Columns[c] = append(slices.Delete(w.Columns[c], 0, drop), row[c])
	}
	w.Nominal, w.Targets = append(slices.Delete(w.Nominal, 0, drop), nominal), append(slices.Delete(w.Targets, 0, drop), target)
}

// Search is a choice of columns, and the memory for queries on them.
type Search struct {
	window    *Window
	columns   []int
	scales    []float64
	distances []float64
}

// Select prepares queries on the first columns, and on those of the rest whose Pearson
// correlation with the target is above the threshold, in either direction.
func (s *Search) Select(w *Window, first int, threshold float64) {
	s.window, s.columns, s.scales = w, s.columns[:0], s.scales[:0]
	for c, column := range w.Columns {
		span := slices.Max(column) - slices.Min(column)
		if span < 1e-30 {
			continue
		}
		if c >= first && !(math.Abs(stat.Correlation(column, w.Targets, nil)) > threshold) {
			continue
		}
		s.columns, s.scales = append(s.columns, c), append(s.scales, 1/span)
	}
}

// Columns lists those selected. A query's other values are not read.
func (s *Search) Columns() []int { return s.columns }

// Nearest fills rows with the closest ones, in order, and returns those that there
// are. Of equals, the newest wins.
func (s *Search) Nearest(query []float64, nominal uint32, rows []int) []int {
	w := s.window
	d := slices.Grow(s.distances[:0], len(w.Targets))[:len(w.Targets)]
	for i, other := range w.Nominal {
		d[i] = 0
		if other != nominal {
			d[i] = 1
		}
	}
	for k, c := range s.columns {
		q, scale := query[c], s.scales[k]
		for i, v := range w.Columns[c][:len(d)] {
			gap := (v - q) * scale
			d[i] += gap * gap
		}
	}
	s.distances, rows = d, rows[:min(len(rows), len(d))]
	for k := range rows {
		best := -1
		for i := len(d) - 1; i >= 0; i-- {
			if (best < 0 || d[i] < d[best]) && !slices.Contains(rows[:k], i) {
				best = i
			}
		}
		rows[k] = best
	}
	return rows
}
