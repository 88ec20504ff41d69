package ensemble

import "github.com/verge-runtime/verge/core/workflow"

// Ceiling is the last word on a type's estimates, whatever size, guess, learned effect or
// margin led to them. Its zero value is ready to learn.
type Ceiling struct {
	Largest     float64
	LargestWork float64 // the largest product of an amount and its node's stated speed
	Runs        int
}

// The ceiling is a multiple of the largest amount seen: 10 for up to 30 runs, rising to 100 at 300.
const leastMultiple, mostMultiple, runsPerMultiple = 10, 100, 3

// Learn takes in an amount that came true.
func (c *Ceiling) Learn(amount float64, h *workflow.Host) {
	c.Largest = max(c.Largest, amount)
	c.LargestWork = max(c.LargestWork, amount*statedSpeed(h))
	c.Runs = min(c.Runs+1, mostMultiple*runsPerMultiple)
}

// Limit returns an estimate, or the ceiling if that is lower. The ceiling is never below
// what a run already seen would take at the node's stated speed: a node said to be a
// hundred times slower must not look ten times slower, and be given urgent tasks.
func (c *Ceiling) Limit(estimate float64, h *workflow.Host) float64 {
	multiple := max(float64(c.Runs)/runsPerMultiple, leastMultiple)
	return min(estimate, max(c.Largest*multiple, c.LargestWork/statedSpeed(h)))
}
