package cluster

import (
	"cmp"
	"slices"
)

// Path is what a gateway has found of the way from one agent to another. Any other way is taken to be direct.
type Path struct {
	From, To int
	Relayed  bool    // the receiver cannot reach the sender
	Bps      float64 // as measured while it was direct, or 0
}

// ComparePaths gives the order of a cluster's Paths.
func ComparePaths(a, b Path) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) }

func (c *Cluster) findPath(from, to int) (index int, found bool) {
	return slices.BinarySearchFunc(c.Paths, Path{From: from, To: to}, ComparePaths)
}

// MayBeDirect reports whether two nodes are set up for one to fetch from the other.
func (c *Cluster) MayBeDirect(from, to int) bool {
	return !c.Nodes[from].Relayed && !c.Nodes[from].DialsOnly && !c.Nodes[to].Relayed
}

// IsRelayed reports whether a file between two nodes, neither of which is local, passes through the gateway.
func (c *Cluster) IsRelayed(from, to int) bool {
	if c.Nodes[from].Local || c.Nodes[to].Local {
		return false
	}
	i, found := c.findPath(from, to)
	return found && c.Paths[i].Relayed || !c.MayBeDirect(from, to)
}

// UplinkCrossings is how often a file crosses the uplink. The gateway is at the edge.
func UplinkCrossings(from, to Tier, isDirect bool) int {
	switch {
	case from != to:
		return 1
	case from == Cloud && !isDirect:
		return 2
	}
	return 0
}

// detour is what a way takes beyond its two ends' own links, and the uplink between tiers.
type detour struct {
	on       [6]*link
	count    int
	latencyS float64
}

func (d *detour) add(links ...*link) {
	for _, l := range links {
		if l.bps > 0 {
			d.on[d.count] = l
			d.count++
		}
	}
}

func (d *detour) links() []*link { return d.on[:d.count] }

// detours are the links that only some ways take.
type detours struct {
	cluster *Cluster
	home    int
	far     []port // each cloud node's own way across the uplink, where that has been measured
	paths   []link // as the cluster lists them
}

// newDetours returns nil for a cluster in which every way is plain.
func newDetours(c *Cluster) *detours {
	isFar := func(n *Node) bool { return n.Tier == Cloud && n.Measured != Measured{} }
	if len(c.Paths) == 0 && !slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Relayed || n.DialsOnly || isFar(&n) }) {
		return nil
	}
	d := &detours{cluster: c, home: c.Home(), far: make([]port, len(c.Nodes))}
	for i := range c.Nodes {
		if n := &c.Nodes[i]; isFar(n) {
			d.far[i] = port{in: link{bps: n.InBps()}, out: link{bps: n.OutBps()}}
		}
	}
	for _, p := range c.Paths {
		d.paths = append(d.paths, link{bps: p.Bps})
	}
	return d
}

func (d *detours) clone() *detours {
	if d == nil {
		return nil
	}
	return &detours{d.cluster, d.home, slices.Clone(d.far), slices.Clone(d.paths)}
}

func (d *detours) takeQueues(old *detours) {
	if d == nil || old == nil {
		return
	}
	for i, p := range old.far {
		d.far[i].in.freeAt, d.far[i].out.freeAt = p.in.freeAt, p.out.freeAt
	}
	for k, p := range old.cluster.Paths {
		if i, found := d.cluster.findPath(p.From, p.To); found {
			d.paths[i].freeAt = old.paths[k].freeAt
		}
	}
}

func (l *Links) detour(from, to int) (d detour) {
	all, isRelayed := l.detours, l.detours.cluster.IsRelayed(from, to)
	crossings := UplinkCrossings(l.ports[from].tier, l.ports[to].tier, !isRelayed)
	i, isKnown := all.cluster.findPath(from, to)
	switch {
	case isKnown && !isRelayed:
		d.add(&all.paths[i])
	case crossings > 0:
		d.add(&all.far[from].out, &all.far[to].in)
	}
	if isRelayed && all.home >= 0 {
		d.add(&l.ports[all.home].in, &l.ports[all.home].out)
	}
	if crossings == 2 {
		d.add(&l.uplink[Edge], &l.uplink[Cloud])
		d.latencyS = 2*l.latencyS[Edge][Cloud] - l.latencyS[Cloud][Cloud]
	}
	return d
}
