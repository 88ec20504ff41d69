package ibk

import (
	"slices"
	"testing"
)

func TestAWindowKeepsTheLatestRowsAndWidens(t *testing.T) {
	var w Window
	w.Add([]float64{1}, 1, 10, 2)
	w.Add([]float64{2}, 2, 20, 2)
	w.Add([]float64{3, 7}, 3, 30, 2)
	if !slices.EqualFunc(w.Columns, [][]float64{{2, 3}, {0, 7}}, slices.Equal) ||
		!slices.Equal(w.Nominal, []uint32{2, 3}) || !slices.Equal(w.Targets, []float64{20, 30}) {
		t.Errorf("got %+v", w)
	}
}

func TestColumnsAreSelectedByCorrelationInEitherDirection(t *testing.T) {
	var w Window
	for i, noise := range []float64{1, -1, -1, 1} {
		w.Add([]float64{noise, 5, noise, float64(i), float64(-i)}, 0, float64(i), 10)
	}
	var s Search
	s.Select(&w, 2, 0.5)
	want := []int{0, 3, 4}
	if !slices.Equal(s.Columns(), want) {
		t.Errorf("got %v, want %v", s.Columns(), want)
	}
}

func TestTheNearestAreFoundOnScaledColumnsNewestFirst(t *testing.T) {
	var w Window
	w.Add([]float64{0, 1}, 0, 0, 10)    // at 0.01 + 1
	w.Add([]float64{1000, 0}, 0, 0, 10) // at 0.81
	w.Add([]float64{100, 0}, 1, 0, 10)  // at 1, for its nominal value
	w.Add([]float64{1000, 0}, 0, 0, 10)
	var s Search
	s.Select(&w, 2, 0)
	got, want := s.Nearest([]float64{100, 0}, 0, make([]int, 9)), []int{3, 1, 2, 0}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
