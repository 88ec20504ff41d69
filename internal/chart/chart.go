// Package chart draws the figures of reports and of the dashboard, with gonum/plot.
package chart

import (
	"bytes"
	"image/color"
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/palette/brewer"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const pixel = vg.Inch / 96

var (
	face  = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 12 * pixel}
	faint = color.Gray{Y: 0xe4}
	muted = color.Gray{Y: 0x70}
)

// Figure is a plot, with its legend beside it so that that hides nothing.
type Figure struct {
	*plot.Plot
	legend   plot.Legend
	heightPx int
}

// New returns an empty figure with labelled axes.
func New(x, y string) *Figure {
	f := &Figure{Plot: plot.New(), legend: plot.NewLegend(), heightPx: 260}
	f.X.Label.Text, f.Y.Label.Text, f.legend.Top, f.legend.Padding, f.legend.ThumbnailWidth = x, y, true, 3*pixel, 16*pixel
	for _, style := range []*text.Style{&f.X.Label.TextStyle, &f.Y.Label.TextStyle, &f.X.Tick.Label, &f.Y.Tick.Label, &f.legend.TextStyle} {
		style.Font = face
	}
	f.X.Tick.Marker, f.Y.Tick.Marker = plainTicks{plot.DefaultTicks{}}, plainTicks{plot.DefaultTicks{}}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = faint, faint
	f.Add(grid)
	return f
}

// plainTicks has no exponents, and no zeros that say nothing.
type plainTicks struct{ plot.Ticker }

func (p plainTicks) Ticks(from, to float64) []plot.Tick {
	ticks := p.Ticker.Ticks(from, to)
	for i, t := range ticks {
		if !t.IsMinor() {
			ticks[i].Label = strconv.FormatFloat(math.Round(t.Value*1e6)/1e6+0, 'f', -1, 64)
		}
	}
	return ticks
}

func colour(i int) color.Color {
	palette, _ := brewer.GetPalette(brewer.TypeQualitative, "Dark2", 8) // which exists
	return palette.Colors()[i%8]
}

// short keeps the end of a long name, as those of files differ there, and adds a gap after it.
func short(name string) string {
	const most = 16
	if runes := []rune(name); len(runes) > most {
		name = "…" + string(runes[len(runes)-most+1:])
	}
	return name + "\u00a0\u00a0"
}

func finite(points plotter.XYs) (kept plotter.XYs) {
	for _, p := range points {
		if plotter.CheckFloats(p.X, p.Y) == nil {
			kept = append(kept, p)
		}
	}
	return kept
}

func (f *Figure) add(name string, series interface {
	plot.Plotter
	plot.Thumbnailer
}) *Figure {
	if f.Add(series); name != "" {
		f.legend.Add(short(name), series)
	}
	return f
}

// Line adds the i-th series. Without a name it is not in the legend.
func (f *Figure) Line(i int, name string, points plotter.XYs) *Figure {
	f.Y.Min = min(f.Y.Min, 0)
	return f.add(name, &plotter.Line{XYs: finite(points), LineStyle: draw.LineStyle{Color: colour(i), Width: 1.6 * pixel}})
}

// Dots is Line for points that are not joined.
func (f *Figure) Dots(i int, name string, points plotter.XYs) *Figure {
	radius := max(5-math.Log10(float64(len(points)+1)), 2)
	return f.add(name, &plotter.Scatter{XYs: finite(points), GlyphStyle: draw.GlyphStyle{Color: colour(i), Radius: vg.Length(radius) * pixel, Shape: draw.CircleGlyph{}}})
}

// Guide adds a dashed line, for reference.
func (f *Figure) Guide(from, to plotter.XY) {
	f.Add(&plotter.Line{XYs: plotter.XYs{from, to}, LineStyle: draw.LineStyle{Color: muted, Width: pixel, Dashes: []vg.Length{4 * pixel, 3 * pixel}}})
}

// Mark labels a moment. Call it once the range of y is known.
func (f *Figure) Mark(x float64, label string) {
	f.Guide(plotter.XY{X: x, Y: f.Y.Min}, plotter.XY{X: x, Y: f.Y.Max})
	style := f.X.Tick.Label
	style.Color, style.Rotation, style.XAlign, style.YAlign = muted, math.Pi/2, draw.XLeft, draw.YBottom
	f.Add(&plotter.Labels{XYs: plotter.XYs{{X: x, Y: f.Y.Min}}, Labels: []string{short(label)}, TextStyle: []text.Style{style}, Offset: vg.Point{X: -pixel, Y: 3 * pixel}})
}

// Logarithmic makes an axis so. Its values must be above 0.
func Logarithmic(axis *plot.Axis) {
	axis.Scale, axis.Tick.Marker = plot.LogScale{}, plainTicks{plot.LogTicks{}}
}

// Bars returns a figure with a bar for each name, from the top down.
func Bars(x string, names []string, values []float64) *Figure {
	f := New(x, "")
	var ticks plot.ConstantTicks
	for i, name := range names {
		if bar, err := plotter.NewBarChart(plotter.Values{values[i]}, 18*pixel); err == nil {
			bar.XMin, bar.Color, bar.Horizontal, bar.LineStyle.Width = float64(-i), colour(i), true, 0
			f.Add(bar)
		}
		ticks = append(ticks, plot.Tick{Value: float64(-i), Label: short(name)})
	}
	f.X.Min, f.Y.Tick.Marker, f.Y.Tick.Length, f.heightPx = 0, ticks, 0, 60+28*len(names)
	return f
}

// TimeUnit returns the unit in which to show a span of time, and its length.
func TimeUnit(spanS float64) (name string, seconds float64) {
	switch {
	case spanS > 3*86_400:
		return "days", 86_400
	case spanS > 3*3600:
		return "hours", 3600
	case spanS > 3*60:
		return "minutes", 60
	}
	return "seconds", 1
}

// Draw fills a canvas.
func (f *Figure) Draw(c draw.Canvas) {
	f.legend.Draw(c)
	f.Plot.Draw(draw.Crop(c, 0, -f.legend.Rectangle(c).Size().X-8*pixel, 0, -4*pixel))
}

// SVG returns the figure as an image.
func (f *Figure) SVG(widthPx int) []byte {
	canvas := vgsvg.New(vg.Length(widthPx)*pixel, vg.Length(f.heightPx)*pixel)
	f.Draw(draw.New(canvas))
	var image bytes.Buffer
	_, _ = canvas.WriteTo(&image) // a Buffer takes anything
	return bytes.ReplaceAll(image.Bytes(), []byte("font-family:Liberation Sans;"), []byte("font-family:Liberation Sans,Arial,sans-serif;"))
}
