package main

import (
	"os"
	"path/filepath"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/internal/chart"
	"github.com/verge-runtime/verge/sim/report"
)

func sweepChart(x string, values []float64, results [][]report.Row, m report.Measure) *chart.Figure {
	f := chart.New(x, m.Label)
	for k, row := range results[0] {
		var points plotter.XYs
		for i, v := range values {
			points = append(points, plotter.XY{X: v, Y: m.Of(&results[i][k])})
		}
		f.Line(k, row.Policy, points)
	}
	return f
}

// save draws figures side by side.
func save(file string, figures ...*chart.Figure) {
	image := vgimg.New(vg.Length(len(figures))*15*vg.Centimeter, 9*vg.Centimeter)
	pad := 3 * vg.Millimeter
	tiles := draw.Tiles{Rows: 1, Cols: len(figures), PadX: 2 * pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: pad}
	for i, f := range figures {
		f.Draw(tiles.At(draw.New(image), i, 0))
	}
	f := must.Get(os.Create(filepath.Join(*out, file)))
	must.Get(vgimg.PngCanvas{Canvas: image}.WriteTo(f))
	must.Do(f.Close())
}
