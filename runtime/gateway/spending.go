package gateway

import (
	"fmt"
	"time"

	"github.com/verge-runtime/verge/runtime/internal/store"
)

// spending is what was last stored of the day's cost, so that a restart does not lift the cap.
type spending struct {
	day              string // in the gateway's own time zone
	spent            float64
	beganAt, savedAt float64
}

func (g *Gateway) loadSpending() error {
	text, err := g.store.Setting(store.Spending)
	_, _ = fmt.Sscan(text, &g.spending.day, &g.spending.spent) // there is none at first
	g.sched.BeginDay(0, g.spending.spent)
	g.countSpending(0, false)
	return err
}

// countSpending begins a new day if it is one, and now and then stores a cost that has grown.
// A clock that is behind, as after a boot, begins none, unless it stays so for a day.
func (g *Gateway) countSpending(now float64, last bool) {
	const saveEveryS, longestDayS = 60, 25 * 3600
	if today := g.config.Clock().Format(time.DateOnly); today > g.spending.day || now-g.spending.beganAt > longestDayS {
		g.spending.day, g.spending.spent, g.spending.beganAt = today, 0, now
		g.sched.BeginDay(now, 0)
	}
	if spent := g.sched.SpentToday(now); spent > g.spending.spent && g.file.DailyCostCap != nil && (last || now-g.spending.savedAt > saveEveryS) {
		g.spending.spent, g.spending.savedAt = spent, now
		g.store.Record(store.Set(store.Spending, fmt.Sprintln(g.spending.day, spent)), nil)
	}
}
