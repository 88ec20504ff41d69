package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// decide asks the slot, and deals with a fault.
func (g *Gateway) decide(o *observation.Observation) policies.Decision {
	start := time.Now()
	d := g.slot.Decide(o)
	g.metrics.decided(d.By == policies.FallbackIdentity, time.Since(start))
	if d.Fault != nil {
		g.log().Warn("a decision fell back to "+policies.Fallback, "policy", d.Faulty.Name, "version", d.Faulty.Version, "error", d.Fault)
	}
	if d.Tripped {
		go g.withdraw(d.Faulty, d.Fault)
	}
	return d
}

// prepare loads, checks and warms up a policy, while the active one goes on deciding.
func (g *Gateway) prepare(source *policies.Source) (*policies.Loaded, error) {
	p, err := source.Load(cmp.Or(g.config.CacheDir, g.folder.cache()))
	if err != nil {
		return nil, err
	}
	probes, err := policies.Probes(g.cluster.Load())
	if err == nil {
		err = policies.Check(p, append(probes, g.slot.Samples()...))
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (g *Gateway) prepareStored(stored *store.Policy) (*policies.Loaded, error) {
	source, err := g.store.PolicySource(stored.Seq)
	if err != nil {
		return nil, err
	}
	return g.prepare(source)
}

func activeNow(p *policies.Loaded) api.Policy {
	return api.Policy{Identity: p.Identity, State: api.Active, ActivatedAt: time.Now().UTC()}
}

func (g *Gateway) activate(p *policies.Loaded, record store.Policy) {
	g.active = record
	if err := g.slot.Swap(p); err != nil {
		g.log().Error("closing the last policy", "error", err)
	}
	g.metrics.activated(p.Identity)
	g.trend.swapped(g.now(), p.Name)
	g.log().Info("policy active", "policy", p.Name, "kind", p.Kind, "version", p.Version)
	g.release.Reset(releaseAfter)
}

// UsePolicy makes a policy the active one, if it passes its checks.
func (g *Gateway) UsePolicy(source *policies.Source) (api.Policy, error) {
	if err := g.vetUnsigned(source.IsBuiltIn()); err != nil {
		return api.Policy{}, err
	}
	g.swapping.Lock()
	defer g.swapping.Unlock()
	err := g.use(source, store.NoChange)
	return g.active.Policy, err
}

// use stores another change with the policy. Once that has passed its checks, so must any further steps.
func (g *Gateway) use(source *policies.Source, also store.Change, further ...func() error) error {
	p, err := g.prepare(source)
	if err != nil {
		g.release.Reset(releaseAfter)
		return refusal.Unusable.Errorf("%v", err)
	}
	for _, step := range further {
		if err := step(); err != nil {
			return errors.Join(err, p.Close())
		}
	}
	record := store.Policy{Policy: activeNow(p)}
	if err := g.store.Try(func(tx *store.Tx) error { return errors.Join(tx.AddPolicy(&record, source), also(tx)) }); err != nil {
		return errors.Join(store.AsDiskFull(err), p.Close())
	}
	g.activate(p, record)
	return nil
}

// RollBack returns to the policy before the active one.
func (g *Gateway) RollBack() (api.Policy, error) {
	g.swapping.Lock()
	defer g.swapping.Unlock()
	p, record, err := g.lastGood()
	if err != nil {
		return api.Policy{}, err
	}
	leaving := g.active
	leaving.State = api.RolledBack
	if err := g.store.Try(func(tx *store.Tx) error { return errors.Join(tx.UpdatePolicy(&leaving), tx.UpdatePolicy(&record)) }); err != nil {
		return api.Policy{}, errors.Join(store.AsDiskFull(err), p.Close())
	}
	g.activate(p, record)
	return record.Policy, nil
}

// lastGood prepares the newest policy on standby that still passes its checks, and
// is not the same as one that has proved faulty.
func (g *Gateway) lastGood(avoid ...string) (*policies.Loaded, store.Policy, error) {
	stored, err := g.store.Policies()
	if err != nil {
		return nil, store.Policy{}, err
	}
	for _, record := range stored {
		if record.State != api.Standby || slices.Contains(avoid, record.Version) {
			continue
		}
		p, err := g.prepareStored(&record)
		if err == nil {
			record.Policy = activeNow(p)
			return p, record, nil
		}
		g.log().Warn("passing over a policy on standby", "error", err)
	}
	return nil, store.Policy{}, refusal.Conflict.Errorf("there is no earlier policy to return to")
}

// withdraw replaces a policy that the slot has shut out. It does not wait for the
// disk, which may be full.
func (g *Gateway) withdraw(faulty *policies.Loaded, fault error) {
	g.swapping.Lock()
	defer g.swapping.Unlock()
	if !g.slot.Holds(faulty) {
		return
	}
	g.log().Error("rolling back a policy that keeps failing", "policy", faulty.Name, "version", faulty.Version, "error", fault)
	g.metrics.rollbacks.Inc()
	leaving := g.active
	leaving.State, leaving.Fault = api.Faulty, fault.Error()
	p, record, err := g.lastGood(faulty.Version)
	replace := func(tx *store.Tx) error { return tx.UpdatePolicy(&record) }
	if err != nil {
		source := &policies.Source{Name: policies.LastResort}
		if p, err = g.prepare(source); err != nil {
			g.log().Error("no policy loads, so "+policies.Fallback+" goes on deciding", "error", err)
			return
		}
		record = store.Policy{Policy: activeNow(p)}
		replace = func(tx *store.Tx) error { return tx.AddPolicy(&record, source) }
	}
	g.activate(p, record)
	if g.store.Commit(g.lifetime, func(tx *store.Tx) error { return errors.Join(tx.UpdatePolicy(&leaving), replace(tx)) }) == nil {
		g.active = record // now with its Seq
	}
}

// Policies lists the policies that are or have been active.
func (g *Gateway) Policies() (api.Policies, error) {
	stored, err := g.store.Policies()
	list := api.Policies{BuiltIn: policies.BuiltIn()}
	for _, p := range stored {
		list.Policies = append(list.Policies, p.Policy)
	}
	if shadow := g.shadow.Load(); shadow != nil {
		list.Shadow = new(shadow.Report())
	}
	if len(g.config.TrustedKeys) > 0 {
		g.updates.mu.Lock()
		defer g.updates.mu.Unlock()
		list.Updates = new(g.updates.status)
	}
	return list, err
}

// ActivePolicy returns what it takes to load the active policy elsewhere.
func (g *Gateway) ActivePolicy() (*policies.Source, error) {
	g.swapping.Lock()
	defer g.swapping.Unlock()
	return g.store.PolicySource(g.active.Seq)
}

// startPolicy fills the slot. A start-up flag that has not changed does not undo a
// swap, so that a service file may name a policy.
func (g *Gateway) startPolicy() error {
	g.swapping.Lock()
	defer g.swapping.Unlock()
	if name := g.config.Policy; name != "" {
		last, err := g.store.Setting(store.StartingPolicy)
		if err != nil {
			return err
		}
		source, err := policies.Read(name)
		if err != nil && !strings.HasPrefix(last, name+"\n") {
			return err
		}
		if err == nil {
			if marker := fmt.Sprintf("%s\n%x", name, source.Hash()); marker != last {
				return g.use(source, store.Set(store.StartingPolicy, marker))
			}
		}
	}
	stored, err := g.store.Policies()
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(stored, func(p store.Policy) bool { return p.State == api.Active }); i >= 0 {
		record := stored[i]
		p, err := g.prepareStored(&record)
		if err == nil {
			if record.Version != p.Version { // an upgrade has brought a new built-in one
				record.Version = p.Version
				g.store.Record(func(tx *store.Tx) error { return tx.UpdatePolicy(&record) }, nil)
			}
			g.activate(p, record)
			return nil
		}
		g.log().Error("the active policy does not load, so it goes on standby", "error", err)
		return g.use(&policies.Source{Name: policies.LastResort}, store.NoChange)
	}
	return g.use(&policies.Source{Name: policies.Preferred()}, store.NoChange)
}
