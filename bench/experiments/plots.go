package main

import (
	"image/color"
	"os"
	"path/filepath"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/palette/brewer"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/sim/report"
)

// figure is one number of a result.
type figure struct {
	label string
	of    func(*report.Row) float64
}

var (
	overFloor    = figure{"modelled energy / floor", (*report.Row).OverFloor}
	deadlinesMet = figure{"deadlines met (%)", func(r *report.Row) float64 { return 100 * *r.DeadlineHitRate }}
)

func colour(i int) color.Color {
	colours := must.Get(brewer.GetPalette(brewer.TypeQualitative, "Dark2", 8)).Colors()
	return colours[i%len(colours)]
}

type series struct {
	name   string
	points plotter.XYs
}

type chart struct {
	title, x, y string
	logX        bool
	series      []series
}

func sweepChart(x string, values []float64, results [][]report.Row, f figure) *chart {
	c := &chart{x: x, y: f.label}
	for k, row := range results[0] {
		s := series{name: row.Policy}
		for i, v := range values {
			s.points = append(s.points, plotter.XY{X: v, Y: f.of(&results[i][k])})
		}
		c.series = append(c.series, s)
	}
	return c
}

func (c *chart) lines() *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text, p.Legend.Top = c.title, c.x, c.y, true
	p.Add(plotter.NewGrid())
	for i, s := range c.series {
		line := must.Get(plotter.NewLine(s.points))
		line.Color, line.Width = colour(i), vg.Points(1.5)
		p.Add(line)
		p.Legend.Add(s.name, line)
	}
	// Room on the right for the legend.
	if p.Y.Min = 0; c.logX {
		p.X.Scale, p.X.Tick.Marker, p.X.Max = plot.LogScale{}, plot.LogTicks{Prec: 1}, 50*p.X.Max
	} else {
		p.X.Max *= 1.35
	}
	return p
}

func bars(rows []report.Row, f figure) *plot.Plot {
	p := plot.New()
	p.Y.Label.Text = f.label
	var names []string
	for i := range rows {
		bar := must.Get(plotter.NewBarChart(plotter.Values{f.of(&rows[i])}, vg.Points(26)))
		bar.XMin, bar.Color, bar.LineStyle.Width = float64(i), colour(i), 0
		p.Add(bar)
		names = append(names, rows[i].Policy)
	}
	p.NominalX(names...)
	return p
}

// save draws plots side by side.
func save(file string, plots ...*plot.Plot) {
	image := vgimg.New(vg.Length(len(plots))*15*vg.Centimeter, 9*vg.Centimeter)
	pad := 3 * vg.Millimeter
	tiles := draw.Tiles{Rows: 1, Cols: len(plots), PadX: 2 * pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: pad}
	for i, canvas := range plot.Align([][]*plot.Plot{plots}, tiles, draw.New(image))[0] {
		plots[i].Draw(canvas)
	}
	f := must.Get(os.Create(filepath.Join(*out, file)))
	must.Get(vgimg.PngCanvas{Canvas: image}.WriteTo(f))
	must.Do(f.Close())
}
