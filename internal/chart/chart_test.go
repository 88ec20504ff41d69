package chart

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
)

// texts returns the words that a figure shows, and checks that it is well formed.
func texts(t *testing.T, f *Figure) (shown []string) {
	t.Helper()
	image := f.SVG(600)
	if bytes.Contains(image, []byte("NaN")) || bytes.Contains(image, []byte("Inf")) {
		t.Errorf("it has a number that is not finite:\n%s", image)
	}
	decoder := xml.NewDecoder(bytes.NewReader(image))
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return shown
		}
		if err != nil {
			t.Fatal(err)
		}
		text, isText := token.(xml.CharData)
		if isText {
			shown = append(shown, strings.TrimSpace(string(text)))
		}
	}
}

func TestNamesStayTextAndOddNumbersAreLeftOut(t *testing.T) {
	const name = `<b>"a" & é</b>`
	points := plotter.XYs{{X: 0, Y: 1}, {X: 1, Y: math.NaN()}, {X: math.Inf(1), Y: 1}, {X: 2, Y: 3}}
	marked := New("x", "y").Line(0, "", points)
	marked.Mark(1, name)
	for kind, f := range map[string]*Figure{
		"line": New("x", "y").Line(9, name, points), "dots": New("x", "y").Dots(0, name, points), "no points": New("x", "y").Line(0, name, nil),
		"mark": marked, "bars": Bars("x", []string{"b", name}, []float64{1, math.NaN()}), "timeline": Timeline([]Span{{Node: name}}),
	} {
		shown := texts(t, f)
		if !slices.Contains(shown, name) {
			t.Errorf("%s shows %q", kind, shown)
		}
	}
}

func TestALongNameKeepsItsEnd(t *testing.T) {
	got := strings.TrimSpace(short(strings.Repeat("é", 20) + ".yaml"))
	if got != "…"+strings.Repeat("é", 10)+".yaml" {
		t.Errorf("got %q", got)
	}
}

func TestTicksArePlain(t *testing.T) {
	var labels []string
	for _, tick := range (plainTicks{plot.ConstantTicks{{Value: 2e7, Label: "2e+07"}, {Value: 0.30000000000000004, Label: "0.30"}, {Value: 5}}}).Ticks(0, 1) {
		labels = append(labels, tick.Label)
	}
	want := []string{"20000000", "0.3", ""}
	if !slices.Equal(labels, want) {
		t.Errorf("got %q, want %q", labels, want)
	}
}

func TestATimelineShowsTheBusiestNodes(t *testing.T) {
	spans := []Span{{Node: "idle", ToS: 1}}
	for i := range 2 * MostNodes {
		spans = append(spans, Span{Node: fmt.Sprint("node", i/2), ToS: 4 * 3600})
	}
	f := Timeline(spans)
	shown := texts(t, f)
	if slices.Contains(shown, "idle") || !slices.Contains(shown, "node39") || !slices.Contains(shown, "hours") || f.X.Max != 4 {
		t.Errorf("it shows %q up to %g", shown, f.X.Max)
	}
}

func fill(m *Meter, spanS int) {
	for second := range spanS {
		atS := float64(second)
		if m.Due(atS) {
			m.Add(Reading{AtS: atS, EnergyJ: 5 * atS})
		}
	}
}

func TestAMeterCoversALongRunWithFewReadings(t *testing.T) {
	m := &Meter{EveryS: 1}
	fill(m, 100_000)
	count := len(m.Readings)
	if count < 100 || count > 400 || m.Readings[0].AtS != 0 || m.Readings[count-1].AtS < 99_000 {
		t.Errorf("it has %d readings, from %v to %v", count, m.Readings[0], m.Readings[count-1])
	}
}

func TestAMeterAtItsLongestIntervalDropsTheOldest(t *testing.T) {
	m := &Meter{EveryS: 1, LongestS: 1}
	fill(m, 1000)
	if len(m.Readings) != 400 || m.Readings[0].AtS != 600 {
		t.Errorf("it has %d readings, from %v", len(m.Readings), m.Readings[0])
	}
}

func TestWattsAreStepsAndNeverNegative(t *testing.T) {
	got := Watts([]Reading{{AtS: 60}, {AtS: 120, EnergyJ: 300}, {AtS: 240, EnergyJ: 10}}, 60, 60)
	want := (plotter.XYs{{X: 0, Y: 5}, {X: 1, Y: 5}, {X: 1, Y: 0}, {X: 3, Y: 0}})
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
