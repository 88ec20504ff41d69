package ensemble

import "math"

// worstError caps what one wild run can do to an average of errors.
const worstError = 2

// Margin takes a median to a ninth decile. It is a multiple of the recent mean error,
// and the multiple moves so that one run in ten passes it.
type Margin struct {
	Spread, Factor float64
	Seen           int
}

// NewMargin returns the margin of a type that has run once.
func (p *Pool) NewMargin() Margin { return Margin{Spread: 0.3, Factor: p.Factor, Seen: 1} }

// P90 returns the ninth decile that goes with a median.
func (m *Margin) P90(p50 float64) float64 { return max(p50, (p50+tiny)*m.times()-tiny) }

func (m *Margin) times() float64 { return math.Exp(min(m.Factor*m.Spread, farthest)) }

// Learn takes in a median, and what came true.
func (m *Margin) Learn(p *Pool, p50, actual float64) { m.learn(p, toLog(actual)-toLog(p50)) }

func (m *Margin) learn(p *Pool, over float64) {
	const memory, leastSpread = 16, 0.002
	miss := -0.1
	if over > m.Factor*m.Spread {
		miss++
	}
	m.Factor = clamp(m.Factor*math.Exp(0.1*miss), 0.05, 20)
	p.Factor = clamp(p.Factor*math.Exp(0.02*miss), 1, 4)
	m.Seen = min(m.Seen+1, memory)
	m.Spread += (min(math.Abs(over), worstError) + leastSpread - m.Spread) / float64(m.Seen)
}
