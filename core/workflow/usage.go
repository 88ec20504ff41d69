package workflow

// Usage holds series of equal length, by the name of their metric. Any name may be used.
type Usage map[string][]float64

// The series that Verge itself reads.
const (
	// SampleTimes gives the time of each sample, from the task's start.
	SampleTimes = "t_s"
	// ResidentMB is the memory in use at each sample.
	ResidentMB = "rss_mb"
	// PeakResidentMB is the most that has been in use by then, between samples too.
	PeakResidentMB = "peak_rss_mb"
	// CPUPercent is the share of one core that was used since the sample before.
	CPUPercent = "cpu_pct"
)

// UsageOf returns that of a run of which only the totals are known. An amount of 0 is left out.
func UsageOf(peakBytes, meanCores float64) Usage {
	if peakBytes <= 0 && meanCores <= 0 {
		return nil
	}
	u := Usage{}
	if peakBytes > 0 {
		u[PeakResidentMB] = []float64{peakBytes / 1e6}
	}
	if meanCores > 0 {
		u[CPUPercent] = []float64{100 * meanCores}
	}
	return u
}

// PeakBytes returns the most memory that a run was seen to use, or 0.
func (u Usage) PeakBytes() float64 {
	peakMB := 0.0
	for _, name := range [...]string{ResidentMB, PeakResidentMB} {
		for _, mb := range u[name] {
			peakMB = max(peakMB, mb)
		}
	}
	return peakMB * 1e6
}

// MeanCores returns how many cores a run kept busy on average, or 0.
func (u Usage) MeanCores() float64 {
	percents, times := u[CPUPercent], u[SampleTimes]
	var sum, spanS float64
	for i, percent := range percents {
		stepS := 1.0
		if len(times) == len(percents) {
			stepS = max(times[i]-spanS, 0)
		}
		sum += max(percent, 0) * stepS
		spanS += stepS
	}
	if spanS == 0 {
		return 0
	}
	return sum / spanS / 100
}
