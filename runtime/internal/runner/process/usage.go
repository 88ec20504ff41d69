package process

import (
	"math"
	"syscall"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/runner"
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

// series holds one attempt's samples. When it is full, every other sample is dropped
// and the interval doubles.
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
	s.timesS = append(s.timesS, atS)
	s.readings = append(s.readings, r)
}

func (s *series) sample(r reading) {
	s.record(time.Since(s.began).Seconds(), r)
	if len(s.readings) < runner.MaxSamples {
		return
	}
	for i := range runner.MaxSamples / 2 {
		s.timesS[i] = s.timesS[2*i+1]
		s.readings[i] = s.readings[2*i+1]
	}
	s.truncate(runner.MaxSamples / 2)
	s.halvings++
}

func (s *series) truncate(samples int) {
	s.timesS = s.timesS[:samples]
	s.readings = s.readings[:samples]
}

// finish adds a last sample with the exact totals. A process that has ended has no
// memory or threads to read, so those repeat the sample before, if there is one.
func (s *series) finish(runtimeS float64, totals reading) workflow.Usage {
	for len(s.timesS) > 0 && s.timesS[len(s.timesS)-1] >= runtimeS {
		s.truncate(len(s.timesS) - 1)
	}
	totals[procs] = 1
	totals[threads] = 1
	if len(s.readings) > 0 {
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
		atS := s.timesS[k]
		busyS := r[userS] + r[systemS]
		add(workflow.SampleTimes, atS, 1000)
		add("cpu_pct", 100*(busyS-busyBeforeS)/max(atS-beforeS, 1e-3), 1)
		beforeS = atS
		busyBeforeS = busyS
	}
	return u
}
