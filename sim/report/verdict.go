package report

import (
	"fmt"
	"math"
)

// HitRate is the share of deadlines met or, with none, of workflows completed.
func (r *Row) HitRate() float64 {
	if r.DeadlineHitRate == nil {
		return r.CompletedRate
	}
	return *r.DeadlineHitRate
}

// Verdict says in plain words how a trained policy did against its best rival: of
// those that meet the deadline target the one that uses the least energy, or else
// the one that meets the most deadlines.
func Verdict(trained Row, rivals []Row, target float64) string {
	met := func(r *Row) float64 { return min(r.HitRate(), target) }
	best := &rivals[0]
	for i := range rivals {
		if r := &rivals[i]; met(r) > met(best) || met(r) == met(best) && r.EnergyJ < best.EnergyJ {
			best = r
		}
	}
	const sameEnergy, sameDeadlines = 0.005, 0.005
	aim, reached := "deadlines", "deadlines met"
	if trained.DeadlineHitRate == nil {
		aim, reached = "completion", "workflows completed"
	}
	saving, gain := 1-ratio(trained.EnergyJ, best.EnergyJ), met(&trained)-met(best)
	var outcome string
	switch better, worse := saving > sameEnergy || gain > sameDeadlines, saving < -sameEnergy || gain < -sameDeadlines; {
	case better && worse:
		outcome = "trades energy against " + aim + ", and did not beat"
	case better:
		outcome = "beat"
	case worse:
		outcome = "LOST to"
	default:
		outcome = "did no better than"
	}
	text := fmt.Sprintf("The trained policy %s %s, the best heuristic here: %+.1f%% energy", outcome, best.Policy, 0-math.Round(1000*saving)/10)
	if trained.DeadlineHitRate == nil && min(trained.HitRate(), best.HitRate()) == 1 {
		return text + "."
	}
	text += fmt.Sprintf(", %.1f%% of %s against %.1f%%.", 100*trained.HitRate(), reached, 100*best.HitRate())
	if trained.HitRate() < target-sameDeadlines {
		text += fmt.Sprintf(" That is short of the target of %.4g%%.", 100*target)
	}
	return text
}
