// Package journal records all that a driver tells a scheduler, and plays it again. The
// scheduler has no other input, so the same journal gives the same observations, to the bit.
package journal

import (
	"hash/crc32"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
)

// Format is the version of a journal's entries.
const Format = 1

// Entry is one call. Op is its name, and says which other fields are set.
type Entry struct {
	Op       string  `json:"op"`
	At       float64 `json:"at,omitzero"`
	Workflow int     `json:"workflow,omitzero"` // its Seq
	Task     int     `json:"task,omitzero"`
	Node     int     `json:"node,omitzero"`
	Transfer int     `json:"transfer,omitzero"` // counted from 0
	Flag     bool    `json:"flag,omitzero"`
	Value    float64 `json:"value,omitzero"`

	Format      int                `json:"format,omitzero"`
	Seed        uint64             `json:"seed,omitzero,string"`
	Cluster     *cluster.Cluster   `json:"cluster,omitzero"`
	Spec        *workflow.Workflow `json:"spec,omitzero"`
	Past        []sched.Past       `json:"past,omitempty"`
	OutputBytes []float64          `json:"output_bytes,omitempty"`
	RunS        []float64          `json:"run_s,omitempty"`
	Policy      string             `json:"policy,omitempty"`
	Version     string             `json:"version,omitempty"`
	Observed    uint32             `json:"observed,omitzero"` // a checksum
}

// Scheduler is a sched.Scheduler that writes down each call that can change it.
type Scheduler struct {
	*sched.Scheduler
	write     func(*Entry) // nil for no journal
	unstepped bool
	transfers map[*sched.Transfer]int
	sent      int
	foreign   map[int]float64
}

// New is sched.New for a cluster that is yet to be given.
func New(p sched.Policy, seed uint64, write func(*Entry)) *Scheduler {
	s := &Scheduler{Scheduler: sched.New(&cluster.Cluster{}, p, seed), write: write, transfers: map[*sched.Transfer]int{}, foreign: map[int]float64{}}
	s.note(Entry{Op: "new", Format: Format, Seed: seed})
	return s
}

func (s *Scheduler) note(e Entry) {
	if s.write != nil {
		s.unstepped = true
		s.write(new(e))
	}
}

func (s *Scheduler) noteTask(op string, now float64, t *sched.Task, e Entry) {
	if s.write == nil {
		return
	}
	e.Op, e.At, e.Workflow, e.Task = op, now, t.Workflow.Seq, t.Index
	for _, f := range t.Spec.Outputs { // the driver corrects them when it has measured them
		e.OutputBytes = append(e.OutputBytes, t.Workflow.Spec.Files[f].Bytes)
	}
	s.note(e)
}

// Decided is for the policy to call, with its choice.
func (s *Scheduler) Decided(o *observation.Observation, node int, policy, version string) {
	if s.write != nil {
		s.note(Entry{Op: "decided", Node: node, Policy: policy, Version: version, Observed: crc32.ChecksumIEEE(o.Bytes())})
	}
}

type estimator struct {
	*Scheduler
	sched.Estimator
}

func (e estimator) RunTimes(t *sched.Task, nodes []*cluster.Node, runS []float64) bool {
	known := e.Estimator.RunTimes(t, nodes, runS)
	e.noteTask("estimated", 0, t, Entry{Flag: known, RunS: runS})
	return known
}

// The rest are the scheduler's own methods.

func (s *Scheduler) UseEstimator(e sched.Estimator) { s.Scheduler.UseEstimator(estimator{s, e}) }

func (s *Scheduler) Step(now float64) (*sched.Effects, error) {
	if s.unstepped { // with nothing new, a step does nothing
		s.note(Entry{Op: "step", At: now})
	}
	effects, err := s.Scheduler.Step(now)
	if s.unstepped = false; s.write != nil && err == nil {
		for _, x := range effects.Transfers {
			s.transfers[x], s.sent = s.sent, s.sent+1
		}
	}
	return effects, err
}

func (s *Scheduler) Reconfigure(now float64, c *cluster.Cluster) {
	if s.write != nil {
		s.note(Entry{Op: "reconfigure", At: now, Cluster: c.WithoutCommands()})
	}
	s.Scheduler.Reconfigure(now, c)
}

func (s *Scheduler) Resume(now float64, spec *workflow.Workflow, submittedAt, deadlineS float64, past []sched.Past) *sched.Workflow {
	for i := range spec.Tasks {
		spec.Recount(i)
	}
	if s.write != nil {
		outline := spec.Outline()
		outline.DeadlineS = deadlineS
		s.note(Entry{Op: "resume", At: now, Spec: outline, Value: submittedAt, Past: past})
	}
	return s.Scheduler.Resume(now, spec, submittedAt, deadlineS, past)
}

func (s *Scheduler) Withdraw(now float64, w *sched.Workflow) {
	s.note(Entry{Op: "withdraw", At: now, Workflow: w.Seq})
	s.Scheduler.Withdraw(now, w)
}

func (s *Scheduler) Cancel(now float64, w *sched.Workflow) {
	s.note(Entry{Op: "cancel", At: now, Workflow: w.Seq})
	s.Scheduler.Cancel(now, w)
}

func (s *Scheduler) Finished(now float64, t *sched.Task) {
	s.noteTask("finished", now, t, Entry{})
	s.Scheduler.Finished(now, t)
}

func (s *Scheduler) Failed(now float64, t *sched.Task, again bool) {
	s.noteTask("failed", now, t, Entry{Flag: again})
	s.Scheduler.Failed(now, t, again)
}

func (s *Scheduler) Abandon(now float64, t *sched.Task) {
	s.noteTask("abandon", now, t, Entry{})
	s.Scheduler.Abandon(now, t)
}

func (s *Scheduler) Retry(t *sched.Task) {
	if t.State == sched.Blocked { // or else its workflow may be long gone
		s.noteTask("retry", 0, t, Entry{})
	}
	s.Scheduler.Retry(t)
}

func (s *Scheduler) Arrived(now float64, x *sched.Transfer) {
	s.note(Entry{Op: "arrived", At: now, Transfer: s.transfers[x]})
	delete(s.transfers, x)
	s.Scheduler.Arrived(now, x)
}

func (s *Scheduler) Woke(i int) {
	s.note(Entry{Op: "woke", Node: i})
	s.Scheduler.Woke(i)
}

func (s *Scheduler) Hold(now float64, i int) {
	s.note(Entry{Op: "hold", At: now, Node: i})
	s.Scheduler.Hold(now, i)
}

func (s *Scheduler) Release(now float64, i int) {
	s.note(Entry{Op: "release", At: now, Node: i})
	s.Scheduler.Release(now, i)
}

func (s *Scheduler) SetAvailable(now float64, i int, available bool) {
	s.note(Entry{Op: "available", At: now, Node: i, Flag: available})
	s.Scheduler.SetAvailable(now, i, available)
}

func (s *Scheduler) SetForeignLoad(i int, cores float64) {
	if s.foreign[i] != cores {
		s.foreign[i] = cores
		s.note(Entry{Op: "foreign", Node: i, Value: cores})
	}
	s.Scheduler.SetForeignLoad(i, cores)
}

func (s *Scheduler) BeginDay(now, spent float64) {
	s.note(Entry{Op: "day", At: now, Value: spent})
	s.Scheduler.BeginDay(now, spent)
}
