package gateway

import (
	"fmt"
	"maps"
	"slices"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/machine"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
)

// The cluster that the scheduler sees is the cluster file laid over what agents report.
// A node keeps its index for as long as the gateway runs.

// nodeFor finds a node's place, or makes one: that of a node which has left, if there is such.
func (g *Gateway) nodeFor(now float64, name string) *node {
	if n := g.named[name]; n != nil {
		return n
	}
	i := slices.IndexFunc(g.nodes, func(n *node) bool {
		return n.Removed && n.listed == nil && n.joined == nil && !g.sched.Status(now, n.index).Held
	})
	if i < 0 {
		i, g.nodes = len(g.nodes), append(g.nodes, nil)
	} else {
		delete(g.named, g.nodes[i].Name)
	}
	n := g.newNode(now, i, name)
	g.nodes[i], g.named[name] = n, n
	return n
}

// useFile takes up a cluster file, unless it is at odds with the nodes that have joined.
func (g *Gateway) useFile(now float64, file *cluster.Cluster) error {
	for i := range file.Nodes {
		switch listed, n := &file.Nodes[i], g.named[file.Nodes[i].Name]; {
		case listed.Local && n != nil && n.joined != nil:
			return fmt.Errorf("node %q is marked local, but an agent has joined under that name", listed.Name)
		case !listed.Local && listed.Sleep != nil && listed.Sleep.SleepCommand != "" && listed.Sleep.WakeCommand == "":
			g.log().Warn("its sleep_command is not run, as it has no wake_command to bring it back", "node", listed.Name)
		}
	}
	for _, n := range g.nodes {
		n.listed = nil
	}
	for i := range file.Nodes {
		g.nodeFor(now, file.Nodes[i].Name).listed = &file.Nodes[i]
	}
	g.file = file
	return nil
}

// reconfigure hands the scheduler the cluster as it now is.
func (g *Gateway) reconfigure(now float64) {
	c := *g.file
	c.Nodes, g.sleepers = make([]cluster.Node, len(g.nodes)), nil
	for i, n := range g.nodes {
		c.Nodes[i] = n.describe()
		if n.Node = &c.Nodes[i]; n.sleeps() {
			g.sleepers = append(g.sleepers, n)
		}
	}
	g.cluster.Store(&c)
	g.sched.Reconfigure(now, &c)
	for _, n := range g.nodes {
		g.review(now, n)
	}
}

func (n *node) describe() (d cluster.Node) {
	switch {
	case n.listed == nil && n.joined == nil:
		d = *n.Node
		d.Removed, d.Local, d.IdleWatts, d.BusyWatts, d.PricePerHour, d.Sleep = true, false, 0, 0, 0, nil
		return d
	case n.listed == nil:
		return n.joined.Machine.Node(n.Name)
	}
	d = *n.listed
	labels := map[string]string{}
	if d.Local {
		labels = machine.Labels()
	} else if n.joined == nil {
		d.Sleep = &cluster.Sleep{} // so that it counts for no energy or cost
	} else if d.Sleep != nil && d.Sleep.WakeCommand == "" {
		d.Sleep = nil // nothing would make it sleep
	}
	if n.joined != nil {
		reported := n.joined.Machine.Node(n.Name)
		if maps.Copy(labels, reported.Labels); d.SpeedAssumed {
			d.Speed = reported.Speed
		}
		if d.TierAssumed {
			d.Tier = reported.Tier
		}
		if d.MemoryBytes == 0 {
			d.MemoryBytes = reported.MemoryBytes
		}
	}
	maps.Copy(labels, d.Labels)
	d.Labels = labels
	return d
}

// Reload reads the cluster file again. If that fails, nothing changes.
func (g *Gateway) Reload() (api.Nodes, error) {
	if g.config.ReadCluster == nil {
		return api.Nodes{}, refusal.Conflict.Errorf("the gateway was started with no cluster file")
	}
	file, err := g.config.ReadCluster()
	if err == nil {
		g.event(func(now float64) {
			if err = g.useFile(now, file); err == nil {
				g.reconfigure(now)
			}
		})
	}
	if err != nil {
		return api.Nodes{}, refusal.Unusable.Errorf("%v", err)
	}
	g.log().Info("cluster file reloaded")
	return g.Nodes(), nil
}

// Nodes returns the state of each node.
func (g *Gateway) Nodes() api.Nodes {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, list := g.now(), api.Nodes{Nodes: []api.Node{}, DailyCostCap: g.file.DailyCostCap}
	list.CostToday = g.sched.SpentToday(now)
	for _, n := range g.nodes {
		if !n.Removed {
			list.Nodes = append(list.Nodes, g.nodeStatus(now, n))
		}
	}
	return list
}

func (g *Gateway) nodeStatus(now float64, n *node) api.Node {
	s := g.sched.Status(now, n.index)
	status := api.Node{
		Name: n.Name, Tier: n.Tier.String(), State: api.Awake, Drained: n.drained(), Error: n.fault,
		Cores: n.Cores, Speed: n.Speed, MemoryBytes: n.MemoryBytes, IdleWatts: n.IdleWatts, BusyWatts: n.BusyWatts, Labels: n.Labels,
		RunningCores: s.RunningCores, ForeignCores: n.foreignCores, RunningTasks: s.Running, WaitingTasks: s.Waiting, EnergyJ: s.EnergyJoules,
		AwakeHours: s.AwakeS / 3600, Cost: s.Cost, Watts: n.IdleWatts + n.CoreWatts()*float64(s.RunningCores),
	}
	switch {
	case n.Local && s.Asleep, n.sleeps() && (n.phase == falling || n.phase == asleep):
		status.State, status.Watts = api.Asleep, n.BaseWatts()
	case n.sleeps() && n.phase == waking:
		status.State = api.Waking
	case !n.Local && n.joined == nil:
		status.State, status.Error, status.Watts = api.Offline, "no agent has joined under this name", 0
	case !n.isReady():
		status.State = api.Offline
	}
	return status
}
