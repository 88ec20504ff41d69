package ensemble

import (
	"math"

	"github.com/verge-runtime/verge/core/workflow"
)

// circumstances are what is known of a run beside its size and its node. Runs that were
// submitted together, or with the same guess, tend to share what no size shows: their
// parameters, their kind of data, and the load on the site.
type circumstances struct {
	logGuess   float32 // NaN if there was none
	submittedS float64 // Unix time, or 0 if it is not known
}

func circumstancesOf(r *workflow.Run) circumstances {
	c := circumstances{logGuess: float32(math.NaN())}
	if r.GuessS > 0 {
		c.logGuess = float32(toLog(r.GuessS))
	}
	if !r.Submitted.IsZero() {
		c.submittedS = float64(r.Submitted.UnixMilli()) / 1000
	}
	return c
}

// guessGap is the logarithm of this guess over a run's, or 0 if either is missing.
func (c circumstances) guessGap(r *run) float64 {
	gap := float64(c.logGuess - r.LogGuess)
	if math.IsNaN(gap) {
		return 0
	}
	return gap
}

// distance is at least 1. Twice the guess is as far as ninety times the wait between submissions.
func (c circumstances) distance(r *run) float32 {
	apart := 1 + 3*math.Abs(c.guessGap(r))
	apart *= apart
	apart *= apart
	if c.submittedS != 0 && r.SubmittedS != 0 {
		apart *= 1 + math.Abs(c.submittedS-r.SubmittedS)
	}
	return float32(apart)
}

// castPeers casts the votes of the runs that are nearest in their circumstances. They
// abstain if all runs are equally near.
func (s *Survey) castPeers(c circumstances) {
	const few, many = 3, 10
	var peers nearest
	v := &s.shared
	if !s.findPeers(c, many, &peers) {
		for k := byPeer; k <= byPeerCluster; k++ {
			v[k] = math.NaN()
		}
		return
	}
	v[byPeer] = s.amongPeers(c, peers.first(1))
	v[byFewPeers] = s.amongPeers(c, peers.first(few))
	v[byManyPeers] = s.amongPeers(c, peers.first(many))
	v[byPeerCluster] = s.amongPeers(c, peers.cluster())
}

// findPeers reports whether any run is nearer than another. Of equals, the newest wins.
func (s *Survey) findPeers(c circumstances, most int, peers *nearest) (differ bool) {
	if c.submittedS == 0 && math.IsNaN(float64(c.logGuess)) {
		return false
	}
	first := c.distance(&s.Runs[0])
	for i := len(s.Runs) - 1; i >= 0; i-- {
		distance := c.distance(&s.Runs[i])
		differ = differ || distance != first
		peers.offer(neighbour{distance, int32(i)}, most)
	}
	return differ
}

// amongPeers scales a run by the guesses if they differ, since a guess allows for size already.
func (s *Survey) amongPeers(c circumstances, peers []neighbour) float64 {
	var values sample
	for _, peer := range peers {
		gap := c.guessGap(&s.Runs[peer.run])
		if gap != 0 {
			values.add(s.carried(peer.run, asIs) + gap)
		} else {
			values.add(s.carried(peer.run, onLine))
		}
	}
	return values.middle()
}
