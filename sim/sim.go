// Package sim drives the scheduler with simulated time. The same arrivals, policy
// and seed give the same schedule.
package sim

import (
	"errors"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/policies"
)

// Epoch is the date at which simulated time begins: the start of a Monday.
var Epoch = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)

// Date is the whole second in which a simulated time falls.
func Date(atS float64) time.Time { return Epoch.Add(time.Duration(atS) * time.Second) }

// Arrival is one submission of a workflow.
type Arrival struct {
	Workflow  *workflow.Workflow
	AtS       float64
	DeadlineS float64 // from AtS; 0 for none
	// MaxRunning, if set, skips it if so many of the same name are unfinished. It then misses its deadline.
	MaxRunning int
}

// Options sets what varies between runs on the same arrivals.
type Options struct {
	Seed uint64
	// Noise makes each task take its actual run time times a factor drawn evenly
	// from 1-Noise to 1+Noise. The factor depends only on the seed and the task.
	Noise float64
	// Estimator, if set, learns the run times as a gateway's does, and policies see its
	// estimates in place of the workflows' own.
	Estimator *estimator.Auto

	// Given, if set, names the node of each task, and the policy is not asked.
	Given func(*sched.Task) int

	// ByName, if set, receives the counts of the workflows of each name.
	ByName map[string]*Counts

	// Each of these is called, if set, as its event happens.
	Deciding func(now float64, s *sched.Scheduler)
	Placed   func(t *sched.Task, s *sched.Scheduler)
	Finished func(t *sched.Task, now float64) // or passed its timeout
	Ended    func(w *sched.Workflow, now float64)
	Skipped  func()
}

// Counts sums up some workflows.
type Counts struct {
	Workflows, Tasks  int
	Completed         int // workflows with no task past its timeout
	Skipped           int // scheduled runs that came while the one before was unfinished
	WithDeadline, Hit int
	MakespanSumS      float64 // of completed workflows
}

// Result sums up one run.
type Result struct {
	Counts
	PaidHours, Cost float64 // of nodes that have a price
	EnergyJoules    float64
	FloorJoules     float64
	DecisionMean    time.Duration
	Fallbacks       int
	FirstFault      error // the reason for the first fallback
}

// MakespanMeanS is the mean time from arrival to end of the completed workflows.
func (r *Counts) MakespanMeanS() float64 { return r.MakespanSumS / float64(max(r.Completed, 1)) }

// HitRate is the share of deadlines met, or 1 if there were none.
func (r *Counts) HitRate() float64 {
	if r.WithDeadline == 0 {
		return 1
	}
	return float64(r.Hit) / float64(r.WithDeadline)
}

type simulator struct {
	Options
	policy       sched.Policy
	cluster      *cluster.Cluster
	sched        *sched.Scheduler
	planner      *estimator.Planner
	events       eventQueue
	result       Result
	workCoreS    float64
	lastEnd      float64
	running      map[string]int // scheduled workflows, by name
	active       int
	now, nextDay float64

	decisions, timed int
	timedTotal       time.Duration
}

// Run simulates arrivals, which come in order of time, until the last has ended.
// It keeps only unfinished workflows in memory.
func Run(c *cluster.Cluster, arrivals iter.Seq[Arrival], p sched.Policy, opts Options) (*Result, error) {
	s := &simulator{Options: opts, policy: p, cluster: c, running: map[string]int{}, nextDay: math.Inf(1)}
	s.sched = sched.New(c, s, opts.Seed)
	if s.sched.Follow(opts.Given); opts.Estimator != nil {
		s.planner = &estimator.Planner{Auto: opts.Estimator, Epoch: Epoch}
		s.sched.UseEstimator(s.planner)
	}
	first, now := 0.0, math.Inf(-1)
	for a := range arrivals {
		if s.result.Workflows == 0 {
			if first, now = a.AtS, a.AtS; c.DailyCostCap != nil {
				s.nextDay = dayS * (math.Floor(now/dayS) + 1)
			}
		}
		if a.AtS > now {
			if err := s.runUntil(now, a.AtS); err != nil {
				return nil, err
			}
			now = a.AtS
		}
		if err := s.arrive(now, a); err != nil {
			return nil, err
		}
	}
	if err := s.runUntil(now, math.Inf(1)); err != nil {
		return nil, err
	}
	s.result.EnergyJoules = s.sched.EnergyJoules(s.lastEnd)
	s.result.PaidHours, s.result.Cost = s.sched.Bill(s.lastEnd)
	s.result.FloorJoules = c.FloorJoules(s.lastEnd-first, s.workCoreS)
	s.result.DecisionMean = s.timedTotal / time.Duration(max(s.timed, 1))
	return &s.result, nil
}

const dayS = 86_400

// count applies a change to the counts of all workflows, and to those of a name.
func (s *simulator) count(name string, change func(*Counts)) {
	if change(&s.result.Counts); s.ByName == nil {
		return
	} else if s.ByName[name] == nil {
		s.ByName[name] = &Counts{}
	}
	change(s.ByName[name])
}

func (s *simulator) arrive(now float64, a Arrival) error {
	w := a.Workflow
	skipped := a.MaxRunning > 0 && s.running[w.Name] >= a.MaxRunning
	s.count(w.Name, func(c *Counts) {
		if c.Workflows++; a.DeadlineS > 0 {
			c.WithDeadline++
		}
		if skipped {
			c.Skipped++
		} else {
			c.Tasks += len(w.Tasks)
		}
	})
	if skipped {
		if s.sched.Skip(); s.Skipped != nil {
			s.Skipped()
		}
		return nil
	} else if a.MaxRunning > 0 {
		s.running[w.Name]++
	}
	if s.planner != nil {
		w = w.Clone()
		s.planner.Revise(w, s.planner.Time(now), false) // sizes here are the true ones
	}
	s.active++
	_, err := s.sched.Submit(now, w, now, a.DeadlineS)
	return err
}

// runUntil completes the instant now and all instants before limit. At limit it
// reports the events but takes no step, as the arrivals there come before placements.
func (s *simulator) runUntil(now, limit float64) error {
	for now < limit {
		s.now = now
		effects, err := s.sched.Step(now)
		if err != nil {
			return err
		}
		if limit := s.cluster.DailyCostCap; len(effects.Parked) > 0 && limit != nil && *limit == 0 {
			return errors.New("a task fits only paid nodes, and with a daily_cost_cap of 0 those are never woken")
		}
		s.apply(now, effects)
		now = s.events.nextAt()
		if s.nextDay <= min(now, limit) && !math.IsInf(s.nextDay, 1) && (s.active > 0 || !math.IsInf(limit, 1)) {
			now, s.nextDay = s.nextDay, s.nextDay+dayS
			s.sched.BeginDay(now, 0)
		}
		if now > limit || math.IsInf(now, 1) {
			break
		}
		for s.events.nextAt() == now {
			s.report(now, s.events.pop())
		}
	}
	return nil
}

func (s *simulator) apply(now float64, e *sched.Effects) {
	if s.Placed != nil {
		for _, t := range e.Placed {
			s.Placed(t, s.sched)
		}
	}
	for _, w := range e.Wakes {
		s.events.push(event{at: w.ReadyAt, node: int32(w.Node)})
	}
	for _, x := range e.Transfers {
		s.events.push(event{at: x.ArrivesAt, transfer: x})
	}
	for _, t := range e.Started {
		speed := s.cluster.Nodes[t.Node].Speed
		runS := s.actualRuntimeS(t) / speed
		failed := t.Spec.ActualFailures > t.Spec.Retries
		if t.Spec.TimeoutS > 0 && runS > t.Spec.TimeoutS {
			runS, failed = t.Spec.TimeoutS, true
		}
		s.workCoreS += runS * speed * float64(t.Spec.Cores)
		s.events.push(event{at: now + runS, task: t, failed: failed})
	}
	for _, t := range e.Parked {
		w := t.Workflow
		s.events.push(event{at: max(now, w.SubmittedAt+w.Spec.ExpiresAfterS(Date(w.SubmittedAt))), task: t, expires: true})
	}
	for _, w := range e.Ended {
		s.end(now, w)
	}
}

func (s *simulator) actualRuntimeS(t *sched.Task) float64 {
	if s.Noise == 0 {
		return t.Spec.ActualRuntimeS
	}
	var draw rand.PCG
	draw.Seed(s.Seed, uint64(t.Workflow.Seq)<<24^uint64(t.Index))
	even := float64(draw.Uint64()>>11) / (1 << 53)
	return t.Spec.ActualRuntimeS * (1 + s.Noise*(2*even-1))
}

func (s *simulator) report(now float64, e event) {
	switch {
	case e.expires:
		if e.task.Parked() {
			s.sched.Abandon(now, e.task)
		}
		return
	case e.transfer != nil:
		s.sched.Arrived(now, e.transfer)
	case e.task == nil:
		s.sched.Woke(int(e.node))
	case e.failed:
		s.sched.Failed(now, e.task, false)
	default:
		if t := e.task; s.planner != nil {
			s.planner.Learn(s.planner.Row(t, &s.cluster.Nodes[t.Node], now-t.StartedAt))
		}
		s.sched.Finished(now, e.task)
	}
	if e.task != nil && s.Finished != nil {
		s.Finished(e.task, now)
	}
}

func (s *simulator) end(now float64, w *sched.Workflow) {
	s.lastEnd, s.active = now, s.active-1
	if w.Spec.Schedule != nil {
		s.running[w.Spec.Name]--
	}
	s.count(w.Spec.Name, func(c *Counts) {
		if !w.Incomplete {
			c.Completed++
			c.MakespanSumS += now - w.SubmittedAt
		}
		if w.DeadlineS > 0 && w.MeetsDeadline(now) {
			c.Hit++
		}
	})
	if s.Ended != nil {
		s.Ended(w, now)
	}
}

// Place guards the policy as the gateway does. It times one decision in sixteen,
// since reading the clock costs as much as a quick policy.
func (s *simulator) Place(o *observation.Observation) (int, error) {
	if s.Deciding != nil {
		s.Deciding(s.now, s.sched)
	}
	var start time.Time
	timed := s.decisions%16 == 1 || s.decisions == 0
	if s.decisions++; timed {
		start = time.Now()
	}
	node, fault := policies.Decide(s.policy, o)
	if timed {
		if s.decisions == 2 {
			s.timed, s.timedTotal = 0, 0 // the first paid for setting up
		}
		s.timed++
		s.timedTotal += time.Since(start)
	}
	if fault != nil {
		if s.result.Fallbacks++; s.result.FirstFault == nil {
			s.result.FirstFault = fault
		}
	}
	return node, nil
}
