package estimator_test

import (
	"fmt"
	"testing"

	"github.com/verge-runtime/verge/estimator"
)

func TestATypeWhoseRunsHadNoSizeTakesItsUsualTimeAtAnySize(t *testing.T) {
	for _, runs := range []int{1, 3, 40} {
		a := estimator.NewAuto()
		for i := range runs {
			a.Learn(row("sized", "pi", float64(i+1)*1e6, float64(i+1)))
			a.Learn(row("unsized", "pi", 0, 30+float64(i%3)))
		}
		usualS := predict(a, row("unsized", "pi", 0, 0)).P50S
		near(t, "with no size", usualS, 31, 0.05)
		for _, bytes := range []float64{1, 1e3, 1e6, 1e12} {
			near(t, fmt.Sprintf("%g bytes after %d runs", bytes, runs), predict(a, row("unsized", "pi", bytes, 0)).P50S, usualS, 0.01)
		}
	}
}
