package ensemble

import (
	"math"

	"github.com/verge-runtime/verge/core/workflow"
)

// On returns the median on one node.
func (s *Survey) On(h *workflow.Host, outside Outside) float64 {
	return s.Ceiling.Limit(fromLog(s.logOn(s.place(h), outside)), h)
}

func (s *Survey) logOn(at place, outside Outside) float64 {
	stranger := at.own == nil && at.effect == at.stated && math.IsNaN(outside[0]) && math.IsNaN(outside[1])
	if stranger && !math.IsNaN(s.stranger) {
		return s.stranger + at.effect
	}
	v := s.cast(at, outside)
	mid := s.combine(&v)
	if stranger {
		s.stranger = mid - at.effect
	}
	return mid
}

// score enters a run in the model's record, and returns what the vote on it was.
func (s *Survey) score(at place, outside Outside, log float64) float64 {
	v := s.cast(at, outside)
	mid := s.combine(&v)
	s.Record.score(&v, mid, log)
	return mid
}

// ballot is a vote with its weight.
type ballot struct{ vote, weight float64 }

// combine takes the weighted mean of the votes, less the lowest and highest tenths.
func (s *Survey) combine(v *votes) float64 {
	const trimmed = 0.1
	var buffer [len(v)]ballot
	ballots, total := s.sort(v, buffer[:0])
	total = s.discountWild(ballots, total)
	from, to := trimmed*total, (1-trimmed)*total
	at, sum := 0.0, 0.0
	for _, b := range ballots {
		sum += b.vote * (clamp(at+b.weight, from, to) - clamp(at, from, to))
		at += b.weight
	}
	return sum / (to - from)
}

// discountWild takes the weight from votes that are many times the usual error from the
// median, and returns the new total. Trimming is not enough, because several predictors
// can follow one wild run.
func (s *Survey) discountWild(sorted []ballot, total float64) float64 {
	const spreads = 16 // at which a vote has half its weight
	median, below := 0.0, 0.0
	for i := 0; below < total/2; i++ {
		median = sorted[i].vote
		below += sorted[i].weight
	}
	perReach := 1 / (spreads * s.Margin.Spread)
	total = 0
	for i := range sorted {
		d := (sorted[i].vote - median) * perReach
		sorted[i].weight /= 1 + d*d*d*d
		total += sorted[i].weight
	}
	return total
}

// sort appends the votes that count, in order, and sums their weights. Most predictors
// soon have next to no say, and sorting their votes would be most of the cost.
func (s *Survey) sort(v *votes, ballots []ballot) (sorted []ballot, total float64) {
	negligible := 0.0
	for k, vote := range v {
		if !math.IsNaN(vote) {
			negligible += s.weights[k] * 0.005
		}
	}
	for k, vote := range v {
		if math.IsNaN(vote) || s.weights[k] < negligible {
			continue
		}
		i := len(ballots)
		ballots = append(ballots, ballot{})
		for ; i > 0 && ballots[i-1].vote > vote; i-- {
			ballots[i] = ballots[i-1]
		}
		ballots[i] = ballot{vote, s.weights[k]}
		total += s.weights[k]
	}
	return ballots, total
}
