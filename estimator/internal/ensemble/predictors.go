package ensemble

import "math"

// The predictors. Most take the middle of some runs, each carried from its own size to
// the task's along a curve. Stored records are in this order.
const (
	byNearest = iota // runs nearest in size
	byFew
	byFewInProportion
	byMany
	byManyAsIs
	byCluster
	byLocalLine
	byLatest
	byLine
	byPower

	byPeer // runs nearest in when they were submitted, and in their guess
	byFewPeers
	byManyPeers
	byPeerCluster

	byOwnNearest // among the runs on this node
	byOwnFew
	byOwnCluster
	byOwnLocalLine

	// These take nodes at their stated speeds. Where nodes are alike, learned effects are only noise.
	byStatedMedian
	byStatedCluster
	byStatedLine
	byStatedLatest

	byGuess // the workflow's own, corrected by how the latest turned out
	byOutside
)

// votes has a log amount from each predictor, or NaN where it abstains.
type votes [byOutside + len(Outside{})]float64

// Outside holds the answers of predictors that live elsewhere, or NaN for none.
type Outside [2]float64

// NoOutside is an Outside with no answers.
var NoOutside = Outside{math.NaN(), math.NaN()}

// castShared casts the votes that depend on the node only through its effect.
func (s *Survey) castShared(c circumstances) {
	var buffer [3]neighbour
	latest := buffer[:min(len(buffer), len(s.Runs))]
	for i := range latest {
		latest[i].run = int32(len(s.Runs) - 1 - i)
	}
	few := s.all.first(settings.few)
	many := s.all.first(settings.many)
	v := &s.shared
	v[byNearest] = s.carried(few[0].run, asIs)
	v[byFew] = s.among(few, onLine)
	v[byFewInProportion] = s.among(few, inProportion)
	v[byMany] = s.among(many, onLine)
	v[byManyAsIs] = s.among(many, asIs)
	v[byCluster] = s.among(s.all.cluster(), onPower)
	v[byLocalLine] = s.localLine(many)
	v[byLatest] = s.among(latest, onLine)
	v[byLine] = s.line
	v[byPower] = s.Curves.Power.at(s.logSize)
	v[byStatedMedian] = s.Curves.StatedMedian
	v[byStatedCluster] = s.among(s.all.cluster(), asStated)
	v[byStatedLine] = s.Curves.StatedLine.at(math.Expm1(s.logSize))
	v[byStatedLatest] = s.carried(latest[0].run, asStated)
	v[byGuess] = s.fromGuess(float64(c.logGuess))
	s.castPeers(c)
}

// cast returns all the votes on one node.
func (s *Survey) cast(at place, outside Outside) votes {
	v := s.shared
	if at.own != nil {
		v[byOwnNearest] = s.carried(at.own.items[0].run, asIs)
		v[byOwnFew] = s.among(at.own.first(settings.few), onLine)
		v[byOwnCluster] = s.among(at.own.cluster(), onPower)
		v[byOwnLocalLine] = s.localLine(at.own.first(ownMany))
	} else {
		for k := byOwnNearest; k <= byOwnLocalLine; k++ {
			v[k] = math.NaN()
		}
	}
	for k, amount := range outside {
		v[byOutside+k] = math.NaN()
		if !math.IsNaN(amount) {
			v[byOutside+k] = toLog(amount) - at.effect
		}
	}
	for k, vote := range v {
		if k >= byStatedMedian && k <= byStatedLatest {
			v[k] = clamp(vote, s.statedBounds.least, s.statedBounds.most) + at.stated
		} else {
			v[k] = clamp(vote, s.bounds.least, s.bounds.most) + at.effect
		}
	}
	return v
}

// carry is a way to take a run's amount to the task's size.
type carry uint8

const (
	asIs carry = iota
	onLine
	onPower
	inProportion
	asStated // as is, less its node's stated effect in place of the learned one
)

func (s *Survey) carried(run int32, how carry) float64 {
	r := &s.Runs[run]
	v := float64(r.Log) - s.effects[r.Node]
	switch how {
	case onLine:
		v += s.line - float64(r.Line)
	case onPower:
		v += s.Curves.Power.Exponent * (s.logSize - r.LogSize)
	case inProportion:
		v += s.logSize - r.LogSize
	case asStated:
		v = float64(r.Log) - s.stated[r.Node]
	}
	return v
}

func (s *Survey) among(runs []neighbour, how carry) float64 {
	var values sample
	for _, c := range runs {
		values.add(s.carried(c.run, how))
	}
	return values.middle()
}

// localLine bends the power law to the nearest runs. Its reach is the distance to the
// third of them, so it works at any scale of sizes.
func (s *Survey) localLine(runs []neighbour) float64 {
	const stiffness = 0.3
	perReach := 1 / (float64(runs[min(2, len(runs)-1)].distance) + 1e-15)
	var sums moments
	for _, c := range runs {
		r := &s.Runs[c.run]
		gap := r.LogSize - s.logSize
		x := gap * perReach
		sums.add(x, float64(r.Log)-s.effects[r.Node]-s.Curves.Power.Exponent*gap, 1/(1+x*x))
	}
	xx, xy, _ := sums.centred()
	return sums.at(0, xy/(xx+stiffness))
}

// fromGuess has nothing to say unless guesses differ. If they do, the bounds give it room.
func (s *Survey) fromGuess(log float64) float64 {
	const runs = 15
	var ratios sample
	differs := false
	for i := max(len(s.Runs)-runs, 0); i < len(s.Runs) && !math.IsNaN(log); i++ {
		guess := s.Runs[i].LogGuess
		if !math.IsNaN(float64(guess)) {
			ratios.add(s.carried(int32(i), asIs) - float64(guess))
			differs = differs || guess != float32(log)
		}
	}
	if !differs {
		return math.NaN()
	}
	vote := clamp(log+ratios.middle(), s.bounds.least-farthest, s.bounds.most+farthest)
	s.bounds = s.bounds.including(vote)
	return vote
}
