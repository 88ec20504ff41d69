package estimator_test

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/verge-runtime/verge/core/workflow"
)

// The simple methods that Auto is held against. Each sees a type's last 1,000 runs.
const (
	median = iota
	oneNeighbour
	fiveNeighbours
	line
	linePerNode
	picked // whichever of the others has erred least on the type so far
	simpleMethods
)

// simpleErrors returns each method's absolute error over a history, predicting each row
// but a type's first.
func simpleErrors(rows []*workflow.HistoryRow) (total [simpleMethods]float64) {
	past := map[string][]*workflow.HistoryRow{}
	records := map[string][picked]float64{}
	for _, r := range rows {
		window := past[r.Type]
		past[r.Type] = append(window[max(len(window)-999, 0):], r)
		if len(window) == 0 {
			continue
		}
		answers := simpleAnswers(window, r)
		record := records[r.Type]
		best := slices.Index(record[:], slices.Min(record[:]))
		total[picked] += math.Abs(answers[best] - r.RuntimeS)
		for k, answer := range answers {
			total[k] += math.Abs(answer - r.RuntimeS)
			record[k] += math.Abs(answer - r.RuntimeS)
		}
		records[r.Type] = record
	}
	return total
}

// simpleAnswers takes neighbours, and the line per node, from the run's own node once that has had enough runs.
func simpleAnswers(window []*workflow.HistoryRow, r *workflow.HistoryRow) [picked]float64 {
	distance := func(other *workflow.HistoryRow) float64 { return math.Abs(other.InputBytes - r.InputBytes) }
	nearest := slices.Clone(window)
	slices.Reverse(nearest)
	slices.SortStableFunc(nearest, func(a, b *workflow.HistoryRow) int { return cmp.Compare(distance(a), distance(b)) })
	onNode := slices.DeleteFunc(slices.Clone(nearest), func(other *workflow.HistoryRow) bool { return other.Node != r.Node })
	if len(onNode) < 3 {
		onNode = nearest
	}
	return [...]float64{
		median:         medianRuntime(window),
		oneNeighbour:   onNode[0].RuntimeS,
		fiveNeighbours: medianRuntime(onNode[:min(5, len(onNode))]),
		line:           leastSquares(window, r.InputBytes),
		linePerNode:    leastSquares(onNode, r.InputBytes),
	}
}

func medianRuntime(rows []*workflow.HistoryRow) float64 {
	var times []float64
	for _, r := range rows {
		times = append(times, r.RuntimeS)
	}
	slices.Sort(times)
	return (times[len(times)/2] + times[(len(times)-1)/2]) / 2
}

// leastSquares stays within a factor of two of what it has seen, or one leap would decide its score.
func leastSquares(rows []*workflow.HistoryRow, bytes float64) float64 {
	var offsets, times []float64
	for _, r := range rows {
		offsets = append(offsets, r.InputBytes-bytes)
		times = append(times, r.RuntimeS)
	}
	if slices.Min(offsets) == slices.Max(offsets) {
		return stat.Mean(times, nil)
	}
	intercept, _ := stat.LinearRegression(offsets, times, nil, false)
	return min(max(intercept, slices.Min(times)/2), 2*slices.Max(times))
}
