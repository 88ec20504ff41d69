package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/core/sched"
	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
)

// placer is the memory in which one question is answered.
type placer struct {
	cluster   cluster.Cluster
	scheduler sched.Scheduler
}

var placers = sync.Pool{New: func() any { return &placer{} }}

// Place asks the active policy about a task on someone else's nodes, and runs nothing.
// It sets up a scheduler in the state described, so the observation is made as any other.
func (g *Gateway) Place(r *api.PlaceRequest) (p api.Placement, err error) {
	memory := placers.Get().(*placer)
	defer placers.Put(memory)
	c, s := &memory.cluster, &memory.scheduler
	if err := placeCluster(r, c); err != nil {
		return p, refusal.Invalid.Errorf("%v", err)
	}
	s.Reset(c, policies.Native(func(o *observation.Observation) int {
		d := g.decide(o)
		n := o.Node(d.Node)
		p = api.Placement{Node: c.Nodes[d.Node].Name, Policy: d.By.Name, PolicyVersion: d.By.Version, FinishS: n.FinishS, AddedEnergyJ: n.AddedEnergyJ}
		return d.Node
	}), rand.Uint64())

	// The task's inputs are the outputs of parents that have finished where they lie.
	task := workflow.Task{Name: "task", RuntimeS: cmp.Or(r.Task.RuntimeS, workflow.DefaultRuntimeS), Cores: cmp.Or(r.Task.Cores, 1), MemoryBytes: r.Task.MemoryBytes}
	w := &workflow.Workflow{Source: "request", Priority: r.Task.Priority, DeadlineS: r.Task.DeadlineS}
	var past []sched.Past
	w.Tasks = make([]workflow.Task, 0, 2)
	for i := range r.Nodes {
		n := &r.Nodes[i]
		if n.Sleep == nil || !n.Sleep.Asleep {
			s.Occupy(0, i, n.BusyCores, n.BusyMemoryBytes, n.BusyForS)
		}
		if n.Ineligible {
			s.SetAvailable(0, i, false)
		}
		if parent := len(past); n.InputBytes > 0 {
			past = append(past, sched.Past{State: sched.Succeeded, Node: i, Home: true})
			w.Tasks = append(w.Tasks, workflow.Task{Name: "task", Cores: task.Cores})
			w.Files = append(w.Files, workflow.File{Bytes: n.InputBytes, Producer: parent})
			task.Parents, task.Inputs = append(task.Parents, parent), append(task.Inputs, parent)
		}
	}
	w.Tasks = append(w.Tasks, task)
	if err = w.Link(); err == nil {
		_, err = workflow.NewRanker(c).Rank(w)
	}
	if err != nil {
		return p, refusal.Invalid.Errorf("%v", err)
	}
	s.Resume(0, w, 0, w.DeadlineS, append(past, sched.Past{}))
	if _, err := s.Step(0); err != nil {
		return p, err
	}
	if p.Node == "" {
		return p, refusal.Invalid.Errorf("every node that the task fits is marked ineligible")
	}
	return p, nil
}

func placeCluster(r *api.PlaceRequest, c *cluster.Cluster) error {
	*c = cluster.Cluster{UplinkBps: r.UplinkBps, Latency: cluster.DefaultLatency, Nodes: slices.Grow(c.Nodes[:0], len(r.Nodes))[:len(r.Nodes)]}
	for i := range r.Nodes {
		from, n := &r.Nodes[i], &c.Nodes[i]
		*n = cluster.Node{
			Name: from.Name, Cores: from.Cores, Speed: cmp.Or(from.Speed, 1), MemoryBytes: from.MemoryBytes,
			BandwidthBps: cmp.Or(from.BandwidthBps, cluster.DefaultBandwidthBps), IdleWatts: from.IdleWatts, BusyWatts: from.BusyWatts,
		}
		if s := from.Sleep; s != nil {
			n.Sleep = &cluster.Sleep{Watts: s.Watts, AfterS: s.AfterS, WakeS: s.WakeS}
		}
		var err error
		switch {
		case !cluster.Amounts(from.InputBytes, from.BusyMemoryBytes, from.BusyForS, float64(from.BusyCores)):
			err = errors.New("its numbers must be finite and not negative")
		case from.BusyCores > max(n.Cores, 0) || from.BusyMemoryBytes > n.MemoryLimit():
			err = errors.New("more of it is busy than it has")
		case from.Sleep != nil && from.Sleep.Asleep && from.BusyCores > 0:
			err = errors.New("it is both asleep and busy")
		case strings.EqualFold(from.Tier, cluster.Cloud.String()):
			n.Tier = cluster.Cloud
		case from.Tier != "" && !strings.EqualFold(from.Tier, cluster.Edge.String()):
			err = fmt.Errorf("tier %q is neither edge nor cloud", from.Tier)
		}
		if err != nil {
			return &cluster.NodeError{Index: i, Name: n.Name, Cause: err}
		}
	}
	return c.Validate()
}
