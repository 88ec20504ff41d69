package gateway

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot/plotter"

	"github.com/verge-runtime/verge/internal/chart"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
)

// Chart returns a figure by its name, or nil if there is nothing to show yet. A timeline is of
// one workflow, and estimates may be.
func (g *Gateway) Chart(name, workflowID string) (*chart.Figure, error) {
	switch name {
	case "power", "deadlines":
		return g.trendChart(name == "power"), nil
	case "estimates":
		return g.estimatesChart(workflowID)
	case "timeline":
		w, err := g.Status(workflowID)
		if err != nil {
			return nil, err
		}
		return timeline(w), nil
	}
	return nil, refusal.NotFound.Errorf("there is no chart %q", name)
}

func (g *Gateway) trendChart(power bool) *chart.Figure {
	var readings []chart.Reading
	var swaps []swap
	g.withReading(func(t *trend, r chart.Reading) {
		readings, swaps = append(slices.Clone(t.meter.Readings), r), slices.Clone(t.swaps)
	})
	for power && len(readings) > 1 && readings[0].EnergyJ == 0 { // energy counts from the first submission
		readings = readings[1:]
	}
	first, last := readings[0], readings[len(readings)-1]
	unit, unitS := chart.TimeUnit(last.AtS - first.AtS)
	f := chart.New(unit+" from now", "modelled watts")
	switch {
	case power && len(readings) > 1:
		f.Line(0, "", chart.Watts(readings, last.AtS, unitS))
	case !power && last.Met+last.Missed > first.Met+first.Missed:
		var met, missed plotter.XYs
		for _, r := range readings {
			x := (r.AtS - last.AtS) / unitS
			met, missed = append(met, plotter.XY{X: x, Y: float64(r.Met - first.Met)}), append(missed, plotter.XY{X: x, Y: float64(r.Missed - first.Missed)})
		}
		f.Line(1, "missed", missed).Line(0, "met", met).Y.Label.Text = "deadlines so far"
	default:
		return nil
	}
	f.Y.Max = max(1.1*f.Y.Max, 1)
	labelled := math.Inf(1)
	for _, s := range slices.Backward(swaps) {
		if s.atS > first.AtS && labelled-s.atS > (last.AtS-first.AtS)/25 {
			labelled = s.atS
		} else {
			s.name = ""
		}
		if s.atS > first.AtS {
			f.Mark((s.atS-last.AtS)/unitS, s.name)
		}
	}
	return f
}

// chartedTasks bounds the time that a chart takes, and its size.
const chartedTasks = 2000

func (g *Gateway) estimatesChart(workflowID string) (*chart.Figure, error) {
	ids := []string{workflowID}
	if workflowID == "" {
		latest, err := g.store.Latest(math.MaxInt64, 50)
		if ids = nil; err != nil {
			return nil, err
		}
		for _, w := range latest {
			ids = append(ids, w.ID)
		}
	}
	var points plotter.XYs
	for i, seen := 0, 0; i < len(ids) && seen < chartedTasks; i++ {
		w, err := g.Status(ids[i])
		if err != nil {
			return nil, err
		}
		for _, t := range w.Tasks {
			if seen++; t.State == api.Succeeded && len(points) < chartedTasks {
				points = append(points, plotter.XY{X: max(t.EstimateS, 1e-3), Y: max(t.RuntimeS, 1e-3)})
			}
		}
	}
	if points == nil {
		return nil, nil
	}
	f := chart.New("estimate (s)", "run time (s)").Dots(2, "", points)
	least, most := min(f.X.Min, f.Y.Min)/2, 2*max(f.X.Max, f.Y.Max)
	f.Guide(plotter.XY{X: least, Y: least}, plotter.XY{X: most, Y: most})
	chart.Logarithmic(&f.X)
	chart.Logarithmic(&f.Y)
	return f, nil
}

// timeline gives the copies of an each one colour.
func timeline(w *api.Workflow) *chart.Figure {
	var spans []chart.Span
	colours := map[string]int{}
	for _, t := range w.Tasks {
		group, _, _ := strings.Cut(t.Name, "/")
		colours[group] = cmp.Or(colours[group], len(colours)+1)
		if t.State == api.Running {
			t.RuntimeS = secondsSince(t.StartedAt)
		}
		for _, a := range append(t.Earlier, t.Attempt) {
			if fromS := max(a.StartedAt.Sub(w.SubmittedAt).Seconds(), 0); !a.StartedAt.IsZero() && len(spans) < chartedTasks {
				spans = append(spans, chart.Span{Node: a.Node, FromS: fromS, ToS: fromS + a.RuntimeS, Colour: colours[group] - 1})
			}
		}
	}
	if spans == nil {
		return nil
	}
	return chart.Timeline(spans)
}
