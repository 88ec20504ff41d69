package machine

import (
	"runtime"
	"testing"

	"github.com/verge-runtime/verge/core/cluster"
)

func TestThisMachineIsAUsableNode(t *testing.T) {
	d := Describe()
	n := d.Node("box")
	if n.Name != "box" || n.Tier == cluster.Cloud || n.Cores != runtime.NumCPU() || n.Speed != 1 || n.BandwidthBps <= 0 {
		t.Errorf("it is %+v", n)
	}
	if n.IdleWatts <= 0 || n.BusyWatts <= n.IdleWatts {
		t.Errorf("it draws from %v to %v W", n.IdleWatts, n.BusyWatts)
	}
	if n.Labels["arch"] != runtime.GOARCH || n.Labels["os"] != runtime.GOOS {
		t.Errorf("its labels are %v", n.Labels)
	}
	if runtime.GOOS == "linux" && (n.MemoryBytes < 1<<24 || BusyCoreS() <= 0) {
		t.Errorf("it has %v bytes, and has been busy for %v s", n.MemoryBytes, BusyCoreS())
	}
	d.Cloud = true
	if d.Node("box").Tier != cluster.Cloud {
		t.Error("a cloud machine is at the edge")
	}
}

func TestABoardIsKnownByItsDeviceTree(t *testing.T) {
	for model, wantIdleWatts := range map[string]float64{
		"Raspberry Pi 4 Model B Rev 1.4\x00": 1.6,
		"Raspberry Pi 5 Model B Rev 1.0\x00": 2.8,
		"Radxa ROCK 5C\x00":                  1.6,
		"Some Other Board\x00":               0,
		"":                                   0,
	} {
		if b, known := findBoard(model); b.idleWatts != wantIdleWatts || known != (wantIdleWatts > 0) {
			t.Errorf("%q is taken for %+v", model, b)
		}
	}
}
