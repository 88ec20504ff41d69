package control

import (
	"math"
	"slices"

	"github.com/verge-runtime/verge/core/sched"
)

const (
	dayS = 86_400
	// A clock that is behind, as after a boot, begins no new day, unless it stays so for longestDayS.
	longestDayS = 25 * 3600
	// checkpointEveryS bounds the cost and the waiting time that a crash forgets.
	checkpointEveryS = 60
)

// Checkpoint is what paid nodes have cost on a day, so that a restart does not lift the cap.
type Checkpoint struct {
	Day   int // counted as SetClock's seconds are
	Spent float64
	On    []NodeOn
}

func (c *Checkpoint) equals(other *Checkpoint) bool {
	return c.Day == other.Day && c.Spent == other.Spent && slices.Equal(c.On, other.On)
}

// day is the one for which cost is being counted.
type day struct {
	number          int
	offsetS         float64 // of local time from now
	beganAt, endsAt float64

	checkpointAt float64
	checkpointed Checkpoint
	outdated     bool // a paid node has come on or gone off since

	restored []NodeOn // until the clock is known
	outages  []outage
}

func (c *Control) restoreDay(now float64, last Checkpoint) {
	c.day.number, c.day.beganAt, c.day.checkpointed = last.Day, now, last
	c.day.restored = last.On
	c.tell(now, sched.BeginDay{Spent: last.Spent})
}

func (c *Control) setClock(now, localS float64) {
	c.day.offsetS = localS - now
	c.day.findEnd()
	if now >= c.day.endsAt {
		c.beginDay(now)
	}
	c.day.measureOutages(localS)
}

func (d *day) findEnd() { d.endsAt = min(float64(d.number+1)*dayS-d.offsetS, d.beganAt+longestDayS) }

func (c *Control) beginDay(now float64) {
	const roundingS = 1e-3
	c.day.number = int(math.Floor((now + c.day.offsetS + roundingS) / dayS))
	c.day.beganAt, c.day.outages = now, nil
	c.day.findEnd()
	c.tell(now, sched.BeginDay{})
}

// checkpoint asks for a write only if a restart would otherwise get something wrong.
func (c *Control) checkpoint(now float64) {
	capped, waiting := c.cluster.DailyCostCap != nil, false
	for w := range c.workflows.All() {
		waiting = waiting || w.expiring && w.firstParked() >= 0
	}
	latest := Checkpoint{Day: c.day.number, Spent: c.sched.SpentToday(now)}
	if capped {
		latest.On = c.paidNodesOn(now)
	}
	c.day.outdated = false
	if waiting || capped && !latest.equals(&c.day.checkpointed) {
		c.day.checkpointed = latest
		c.effects.Checkpoint = &latest
	}
	c.day.checkpointAt = never
	if waiting || capped {
		c.day.checkpointAt = now + checkpointEveryS
	}
}
