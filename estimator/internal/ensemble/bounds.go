package ensemble

import "math"

// farthest is the logarithm of a hundred: the most that anything is stretched on no direct evidence.
const farthest = 4.6

// bounds are a range of log amounts.
type bounds struct{ least, most float64 }

var noBounds = bounds{math.Inf(1), math.Inf(-1)}

func (b bounds) including(log float64) bounds {
	if log < b.least {
		b.least = log
	}
	if log > b.most {
		b.most = log
	}
	return b
}

// widened takes the range of the amounts seen to the range that is credible at a size.
//
// A curve is trusted upwards only about as far as the sizes that it was fitted to
// spread: a steep line through sizes of 3 to 4 kB says nothing of 3 GB. Downwards it may
// go further, since that error cannot exceed the amounts seen.
func (b bounds) widened(c *curves, logSize float64) bounds {
	const slack, onTrust = 0.2, 0.5
	span := c.Largest - c.Smallest
	pace := 1.0 // at which the amount may change with size
	if span > 0 {
		pace = max((b.most-b.least)/span, 1)
	}
	above := max(logSize-c.Largest, 0)
	below := max(c.Smallest-logSize, 0)
	return bounds{
		least: b.least - slack - min(2*pace*below, farthest),
		most:  b.most + slack + min(pace*above, onTrust+span, farthest),
	}
}
