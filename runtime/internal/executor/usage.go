package executor

import (
	"math"
	"syscall"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
)

// The metrics of a process tree: Table I of the run-time paper. Those from userS on
// are totals since the start.
const (
	procs = iota
	threads
	rssMB
	vmMB
	userS
	systemS
	ioWaitS
	readChars
	writeChars
	readCalls
	writeCalls
	readBytes
	writeBytes
	metricCount
)

var metricNames = [metricCount]string{
	"procs", "threads", "rss_mb", "vm_mb", "utime_s", "stime_s", "iowait_s",
	"rchar", "wchar", "syscr", "syscw", "read_bytes", "write_bytes",
}

type reading [metricCount]float64

func (r *reading) add(other *reading) {
	for i, v := range other {
		r[i] += v
	}
}

func (r *reading) addTimes(u *syscall.Rusage) {
	r[userS] += time.Duration(u.Utime.Nano()).Seconds()
	r[systemS] += time.Duration(u.Stime.Nano()).Seconds()
}

// MaxSamples bounds an attempt's series. When they are full, every other sample is
// dropped and the interval doubles.
const MaxSamples = 32

// series holds one attempt's samples.
type series struct {
	began    time.Time
	timesS   []float64
	readings []reading
	ticks    int
	halvings int
}

// due counts a tick of the monitor, and reports whether to sample at it.
func (s *series) due() bool {
	s.ticks++
	return s.ticks%(1<<s.halvings) == 0
}

// record keeps totals from falling, as they would when a process leaves the tree.
func (s *series) record(atS float64, r reading) {
	if n := len(s.readings); n > 0 {
		for i := userS; i < metricCount; i++ {
			r[i] = max(r[i], s.readings[n-1][i])
		}
	}
	s.timesS, s.readings = append(s.timesS, atS), append(s.readings, r)
}

func (s *series) sample(r reading) {
	if s.record(time.Since(s.began).Seconds(), r); len(s.readings) < MaxSamples {
		return
	}
	for i := range MaxSamples / 2 {
		s.timesS[i], s.readings[i] = s.timesS[2*i+1], s.readings[2*i+1]
	}
	s.timesS, s.readings, s.halvings = s.timesS[:MaxSamples/2], s.readings[:MaxSamples/2], s.halvings+1
}

// finish adds a last sample with the exact totals. A process that has ended has no
// memory or threads to read, so those repeat the sample before, if there is one.
func (s *series) finish(runtimeS float64, totals reading) workflow.Usage {
	for len(s.timesS) > 0 && s.timesS[len(s.timesS)-1] >= runtimeS {
		s.timesS, s.readings = s.timesS[:len(s.timesS)-1], s.readings[:len(s.readings)-1]
	}
	if totals[procs], totals[threads] = 1, 1; len(s.readings) > 0 {
		copy(totals[:userS], s.readings[len(s.readings)-1][:])
	}
	s.record(runtimeS, totals)

	u := make(workflow.Usage, metricCount+2)
	add := func(name string, v, per float64) { u[name] = append(u[name], math.Round(v*per)/per) }
	var beforeS, busyBeforeS float64
	for k, r := range s.readings {
		for i, name := range metricNames {
			add(name, r[i], 1000)
		}
		atS, busyS := s.timesS[k], r[userS]+r[systemS]
		add(workflow.SampleTimes, atS, 1000)
		add("cpu_pct", 100*(busyS-busyBeforeS)/max(atS-beforeS, 1e-3), 1)
		beforeS, busyBeforeS = atS, busyS
	}
	return u
}
