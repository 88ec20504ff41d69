package backoff

import "testing"

func TestWaitsDoubleUpToTheLongest(t *testing.T) {
	p := Policy{FirstS: 1, LongestS: 60}
	for failures, want := range map[int]float64{0: 0, 1: 1, 2: 2, 6: 32, 7: 60, 5000: 60} {
		if got := p.AfterS(failures); got != want {
			t.Errorf("after %d failures: got %g s, want %g", failures, got, want)
		}
	}
}
