package process

import (
	"math"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/runner/process/shim"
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

// totalsOf returns what a command that has ended used.
func totalsOf(report *shim.Report) (r reading) {
	r[userS] = time.Duration(report.UserNS).Seconds()
	r[systemS] = time.Duration(report.SystemNS).Seconds()
	for i, count := range report.IO {
		r[readChars+i] = float64(count)
	}
	return r
}

// readingOf counts live processes, with the children that they have waited for.
func readingOf(members []member) (r reading) {
	const ticksPerS = 100
	for _, m := range members {
		io, _ := m.IO() // zeros, if it is not ours to read
		r.add(&reading{
			userS: float64(int(m.stat.UTime)+m.stat.CUTime) / ticksPerS, systemS: float64(int(m.stat.STime)+m.stat.CSTime) / ticksPerS,
			ioWaitS:   float64(m.stat.DelayAcctBlkIOTicks) / ticksPerS,
			readChars: float64(io.RChar), writeChars: float64(io.WChar), readCalls: float64(io.SyscR), writeCalls: float64(io.SyscW),
			readBytes: float64(io.ReadBytes), writeBytes: float64(io.WriteBytes),
		})
		if m.stat.State != "Z" {
			r[procs]++
			r[threads] += float64(m.stat.NumThreads)
			r[rssMB] += float64(m.stat.ResidentMemory()) / 1e6
			r[vmMB] += float64(m.stat.VirtualMemory()) / 1e6
		}
	}
	return r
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

// finish adds a last sample with the exact totals, and a peak that fell between the samples.
// A process that has ended has no
// memory or threads to read, so those repeat the sample before, if there is one.
func (s *series) finish(runtimeS float64, totals reading, peakBytes int64) workflow.Usage {
	for len(s.timesS) > 0 && s.timesS[len(s.timesS)-1] >= runtimeS {
		s.truncate(len(s.timesS) - 1)
	}
	totals[procs] = 1
	totals[threads] = 1
	if len(s.readings) > 0 {
		copy(totals[:userS], s.readings[len(s.readings)-1][:])
	}
	s.record(runtimeS, totals)

	u := make(workflow.Usage, metricCount+3)
	add := func(name string, v, per float64) { u[name] = append(u[name], math.Round(v*per)/per) }
	var beforeS, busyBeforeS, peakMB float64
	for k, r := range s.readings {
		for i, name := range metricNames {
			add(name, r[i], 1000)
		}
		peakMB = max(peakMB, r[rssMB])
		if k == len(s.readings)-1 {
			peakMB = max(peakMB, float64(peakBytes)/1e6)
		}
		add(workflow.PeakResidentMB, peakMB, 1000)
		atS := s.timesS[k]
		busyS := r[userS] + r[systemS]
		add(workflow.SampleTimes, atS, 1000)
		add("cpu_pct", 100*(busyS-busyBeforeS)/max(atS-beforeS, 1e-3), 1)
		beforeS = atS
		busyBeforeS = busyS
	}
	return u
}
