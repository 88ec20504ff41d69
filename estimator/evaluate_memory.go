package estimator

import "github.com/verge-runtime/verge/core/workflow"

// MemoryScore compares the memory that was reserved with what reserving the largest peak of the
// type so far would have done. Neither reserves anything for a type's first run, which so counts as a miss.
type MemoryScore struct {
	Rows    int       `json:"rows"` // whose peak is large enough to be reserved for
	Learned Reserving `json:"learned"`
	Largest Reserving `json:"largest_so_far"`
}

// Reserving is how one way of reserving memory did.
type Reserving struct {
	Coverage float64 `json:"coverage"` // the share of runs whose peak was within their reservation
	// Reserved is the sum of reservations over the sum of peaks. ReservedOverTime weighs each by its run time.
	Reserved         float64 `json:"reserved"`
	ReservedOverTime float64 `json:"reserved_over_time"`
}

type memoryTally struct {
	largestBytes            float64
	peaks, learned, largest reservedSums
}

type reservedSums struct {
	covered      int
	bytes, byteS float64
}

func (s *reservedSums) add(bytes, peakBytes, runtimeS float64) {
	if peakBytes <= bytes {
		s.covered++
	}
	s.bytes += bytes
	s.byteS += bytes * runtimeS
}

func (s *reservedSums) include(other *reservedSums) {
	s.covered += other.covered
	s.bytes += other.bytes
	s.byteS += other.byteS
}

func (s *reservedSums) over(peaks *reservedSums) Reserving {
	r := Reserving{Coverage: float64(s.covered) / float64(peaks.covered), Reserved: s.bytes / peaks.bytes}
	if peaks.byteS > 0 {
		r.ReservedOverTime = s.byteS / peaks.byteS
	}
	return r
}

func (t *memoryTally) add(reservedBytes float64, row *workflow.HistoryRow) {
	peakBytes := row.Usage.PeakBytes()
	if peakBytes < leastModelledBytes {
		return
	}
	t.peaks.add(peakBytes, peakBytes, row.RuntimeS)
	t.learned.add(reservedBytes, peakBytes, row.RuntimeS)
	t.largest.add(t.largestBytes, peakBytes, row.RuntimeS)
}

func (t *memoryTally) learn(row *workflow.HistoryRow) {
	t.largestBytes = max(t.largestBytes, row.Usage.PeakBytes())
}

func (t *memoryTally) include(other *memoryTally) {
	t.peaks.include(&other.peaks)
	t.learned.include(&other.learned)
	t.largest.include(&other.largest)
}

func (t *memoryTally) score() *MemoryScore {
	if t.peaks.covered == 0 {
		return nil
	}
	return &MemoryScore{Rows: t.peaks.covered, Learned: t.learned.over(&t.peaks), Largest: t.largest.over(&t.peaks)}
}
