package ensemble

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
)

// busyModel has a value in every stored field.
func busyModel(t *testing.T) *Model {
	rng := rand.New(rand.NewPCG(2, 2))
	m, p := &Model{Window: 30}, NewPool()
	for i := range 50 {
		a, b := 1+99*rng.Float64(), 1+99*rng.Float64()
		r := workflow.Run{Submitted: time.Unix(int64(1+i), 0), InputBytes: a + b, InputSizes: []float64{a, b}, GuessS: a}
		r.Host = workflow.Host{Node: strconv.Itoa(i % 3), Speed: 1.5}
		m.Learn(p, &r, a*b, NoOutside)
	}
	if !m.Measure.Geometric {
		t.Fatal("it has not found that the product of the sizes matters")
	}
	m.order = nil
	return m
}

func TestPackingLosesNothing(t *testing.T) {
	want := busyModel(t)
	got := &Model{}
	rest, err := got.Unpack(append(want.Pack(nil), "rest"...))
	if err != nil || string(rest) != "rest" || !reflect.DeepEqual(got, want) {
		t.Errorf("with error %v and %q left:\n got %+v\nwant %+v", err, rest, got, want)
	}
}

func TestADamagedModelIsRefused(t *testing.T) {
	m := busyModel(t)
	data := m.Pack(nil)
	for size := range data {
		if _, err := new(Model).Unpack(data[:size]); err == nil {
			t.Fatalf("it takes %d of %d bytes for the whole", size, len(data))
		}
	}
	m.Nodes = m.Nodes[:1]
	if _, err := new(Model).Unpack(m.Pack(nil)); err == nil {
		t.Error("it takes a run on a node that is not listed")
	}
}
