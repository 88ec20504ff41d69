package ensemble

import (
	"math"

	"github.com/verge-runtime/verge/core/workflow"
)

// On returns the median on one node.
func (s *Survey) On(h *workflow.Host, outside Outside) float64 {
	effect, own := s.node(h)
	stranger := own == nil && math.IsNaN(outside[0]) && math.IsNaN(outside[1])
	if stranger && !math.IsNaN(s.stranger) {
		return fromLog(s.stranger + effect)
	}
	v := s.votes(effect, own, outside)
	mid := s.combine(&v)
	if stranger {
		s.stranger = mid - effect
	}
	return fromLog(mid)
}

func (s *Survey) votes(effect float64, own *ownRuns, outside Outside) votes {
	v := s.shared
	v[byOwnFew], v[byOwnMany], v[byOwnLatest] = math.NaN(), math.NaN(), math.NaN()
	if own != nil {
		v[byOwnFew], v[byOwnMany] = s.among(own.first(settings.few), onLine), s.among(own.first(ownMany), onLine)
		v[byOwnLatest] = s.among(own.latest[:own.latestCount], onLine)
	}
	for k, amount := range outside {
		if v[byOutside+k] = amount; !math.IsNaN(amount) {
			v[byOutside+k] = toLog(amount) - effect
		}
	}
	for k := range v {
		v[k] = clamp(v[k], s.least, s.most) + effect
	}
	return v
}

// combine takes the weighted mean of the middle half of the votes. That is nearly as
// hard to sway as their median, and smoother.
func (s *Survey) combine(v *votes) float64 {
	var sorted [len(v)]struct{ vote, weight float64 }
	count, total := 0, 0.0
	for k, vote := range v {
		if math.IsNaN(vote) {
			continue
		}
		i := count
		for count++; i > 0 && sorted[i-1].vote > vote; i-- {
			sorted[i] = sorted[i-1]
		}
		sorted[i].vote, sorted[i].weight = vote, s.weights[k]
		total += s.weights[k]
	}
	from, to, at, sum := total/4, 3*total/4, 0.0, 0.0
	for _, x := range sorted[:count] {
		sum += x.vote * (clamp(at+x.weight, from, to) - clamp(at, from, to))
		at += x.weight
	}
	return sum / (to - from)
}
