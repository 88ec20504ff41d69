// Package backoff says how long to wait before trying something again.
package backoff

import (
	"math"
	"time"
)

// Policy waits FirstS after the first failure, and then twice as long each time, up to LongestS.
type Policy struct{ FirstS, LongestS float64 }

// AfterS is the wait after so many failures in a row. After none there is none.
func (p Policy) AfterS(failures int) float64 {
	if failures < 1 {
		return 0
	}
	return min(math.Ldexp(p.FirstS, failures-1), p.LongestS)
}

// After is AfterS as a duration.
func (p Policy) After(failures int) time.Duration {
	return time.Duration(p.AfterS(failures) * float64(time.Second))
}
