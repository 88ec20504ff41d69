package estimator

import (
	"os"
	"reflect"
	"testing"
)

func TestTheLSTMsNeighboursOutliveTheFirstFormat(t *testing.T) {
	data, err := os.ReadFile("testdata/format1/gzip")
	if err != nil {
		t.Fatal(err)
	}
	var before, after taskType
	if err := before.decode(data); err != nil {
		t.Fatal(err)
	}
	if err := after.decode(before.encode(new([]byte))); err != nil {
		t.Fatal(err)
	}
	if len(before.Neighbours.Window.Targets) != 40 || !reflect.DeepEqual(before.Neighbours, after.Neighbours) {
		t.Errorf("they were %v, and are %v", before.Neighbours, after.Neighbours)
	}
}
