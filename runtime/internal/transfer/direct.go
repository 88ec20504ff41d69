package transfer

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/verge-runtime/verge/core/backoff"
	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// Peers are the two agents of a job. Like those of Ends, Pull calls done later.
type Peers interface {
	// Pull has the destination fetch from the source for a while. With recheck, the source first reads what it has.
	Pull(recheck bool, done func(Outcome)) (cancel func())
}

const (
	// leastDirectBytes cost less through the gateway than a grant and a handshake do.
	leastDirectBytes = 4 << 10
	// A job goes through the gateway after so many pulls in a row that bring nothing, or so many in all that bring damage.
	mostFruitless, mostDamaged = 3, 2
)

var betweenDirectTries = backoff.Policy{FirstS: 60, LongestS: 3600}

// pulls is how a job has fared on the direct way.
type pulls struct {
	fruitless, damaged int
	rechecked          bool // the source has read its copy since the damage
	givenUp            bool
}

// path is what is known of the direct way of a route.
type path struct {
	failures int // in a row
	retryAt  float64
	bps      float64
}

// Paths lists, in order, the routes between agents that are not as the cluster would have them.
func (c *Copier) Paths() (paths []cluster.Path) {
	for _, r := range c.routes {
		if r.path != (path{}) {
			paths = append(paths, cluster.Path{From: r.From, To: r.To, Relayed: r.path.failures > 0, Bps: r.path.bps})
		}
	}
	slices.SortFunc(paths, cluster.ComparePaths)
	return paths
}

// Forget drops what is known of the ways to and from a node, whose agent has restarted or gone.
func (c *Copier) Forget(node int) {
	forgot := false
	for _, r := range c.routes {
		if (r.From == node || r.To == node) && r.path != (path{}) {
			r.path, forgot = path{}, true
		}
	}
	if forgot {
		c.host.PathsChanged()
	}
}

func (c *Copier) mayPull(j *job) bool {
	isWorthIt := j.Ref.Size+j.Ref.BytesWithin > leastDirectBytes
	return j.Peers != nil && isWorthIt && !j.pulls.givenUp &&
		c.links.cluster.MayBeDirect(j.Route.From, j.Route.To) && c.now() >= c.route(j.Route).path.retryAt
}

func (c *Copier) pullEnded(j *job, o Outcome) {
	pulled := o.Pulled
	if pulled.Bytes > 0 {
		c.count(j.Route, pulled.Bytes, true)
		c.reached(c.route(j.Route), float64(pulled.Bps))
		j.left -= min(pulled.Bytes, j.left)
		j.pulls.fruitless, j.pulls.rechecked = 0, j.pulls.damaged > 0
	} else {
		j.pulls.fruitless++
	}
	if pulled.Damaged {
		j.pulls.damaged++
	}
	_, refused := errors.AsType[wire.Refusal](o.Err)
	switch {
	case o.Complete || refused || errors.Is(o.Err, fs.ErrNotExist):
		c.end(j, o.Err)
		return
	case !c.reachable[j.Route.From] && !pulled.Damaged: // which says nothing of the way to it
		j.pulls.fruitless = 0
		j.beginPulling()
	case pulled.Unreachable || j.pulls.fruitless >= mostFruitless:
		c.notReached(c.route(j.Route), o.Err)
		j.pulls.fruitless = 0
		j.beginAsking()
	case j.pulls.damaged >= mostDamaged || j.left == 0:
		j.pulls.givenUp = true
		j.allow()
		j.beginAsking()
	default:
		j.beginPulling()
		c.rest(j, c.now()+betweenTries.AfterS(j.pulls.fruitless))
	}
	c.requeue(j)
}

func (c *Copier) reached(r *route, bps float64) {
	before := r.path
	r.path = path{bps: before.bps}
	nodes := c.links.cluster.Nodes
	switch {
	case bps >= min(nodes[r.From].BandwidthBps, nodes[r.To].BandwidthBps):
		r.path.bps = 0
	case bps > 0 && cluster.BpsDiffer(bps, before.bps):
		r.path.bps = bps
	}
	if r.path != before {
		c.host.PathsChanged()
	}
}

func (c *Copier) notReached(r *route, cause error) {
	if c.now() < r.path.retryAt { // another job has just found that
		return
	}
	r.path.failures++
	r.path.retryAt = c.now() + betweenDirectTries.AfterS(r.path.failures)
	if r.path.failures == 1 {
		c.host.Unreachable(r.Route, cause)
		c.host.PathsChanged()
	}
}
