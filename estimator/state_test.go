package estimator_test

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
)

func restoreFrom(t *testing.T, shared []byte, types map[string][]byte) *estimator.Auto {
	a, err := estimator.Restore(shared, estimator.Archive{
		Type:  func(name string) ([]byte, error) { return types[name], nil },
		Fault: func(name string, err error) { t.Fatal(name, err) },
	})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// readFormat1 returns a piece of a checkpoint that the first release wrote, with the example
// estimator loaded. In 40 runs, gzip took 2 s a MB on box and 6 s on pi, and wrote a fifth
// of what it read. The type once ran once, for 7 s on box.
func readFormat1(t *testing.T, name string) []byte {
	data, err := os.ReadFile("testdata/format1/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestStateInTheFirstFormatOpensWhole(t *testing.T) {
	types := map[string][]byte{"gzip": readFormat1(t, "gzip"), "once": readFormat1(t, "once")}
	a := restoreFrom(t, readFormat1(t, "shared"), types)
	r := row("gzip", "box", 12.5e6, 25)
	near(t, "on box", predict(a, r).P50S, 25, 0.05)
	near(t, "on pi", predict(a, row("gzip", "pi", 12.5e6, 0)).P50S, 75, 0.05)
	outputs, _ := a.OutputBytes(&r.Run)
	near(t, "its outputs", outputs, 2.5e6, 0.05)
	near(t, "a type that ran once", predict(a, row("once", "box", 1e6, 0)).P50S, 7, 0.001)
	slower := predict(a, row("once", "pi", 1e6, 0)).P50S
	if slower < 1.5*7 {
		t.Errorf("it says %g s on pi, so it has forgotten that pi is slow", slower)
	}

	a.Learn(r)
	c := a.Checkpoint(true)
	again := restoreFrom(t, c.Shared, c.Types)
	if predict(again, r) != predict(a, r) {
		t.Errorf("stored again, it says %v in place of %v", predict(again, r), predict(a, r))
	}
}

// The pieces in testdata/format2 are those of the first format, stored again after one more run of gzip.
func TestStateInTheSecondFormatOpensWholeAndGoesOnToLearnMemory(t *testing.T) {
	shared, sharedErr := os.ReadFile("testdata/format2/shared")
	gzip, err := os.ReadFile("testdata/format2/gzip")
	if err := errors.Join(sharedErr, err); err != nil || shared[0] != 2 || gzip[0] != 2 {
		t.Fatal("they are not of format 2:", err)
	}
	a := restoreFrom(t, shared, map[string][]byte{"gzip": gzip})
	r := row("gzip", "pi", 12.5e6, 75)
	near(t, "p50, as it was", predict(a, r).P50S, 74.9975272, 1e-6)
	near(t, "p90, as it was", predict(a, r).P90S, 78.8348774, 1e-6)
	near(t, "its memory at first", a.Needs(&r.Run).MemoryBytes, 0, 0)

	r.Usage = workflow.UsageOf(100e6, 1)
	a.Learn(r)
	c := a.Checkpoint(true)
	near(t, "its memory, stored", restoreFrom(t, c.Shared, c.Types).Needs(&r.Run).PeakBytes, 100e6, 0.001)
}

func TestStateInALaterFormatIsRefused(t *testing.T) {
	shared := bytes.Clone(readFormat1(t, "shared"))
	shared[0] = 4
	_, err := estimator.Restore(shared, estimator.Archive{})
	if err == nil || !strings.Contains(err.Error(), "a newer Verge") {
		t.Errorf("got %v", err)
	}
}
