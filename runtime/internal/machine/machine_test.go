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
