package rollout

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// Policies is the active policy, and those to which a roll-back can return.
type Policies struct {
	config   *Config
	lifetime context.Context
	slot     policies.Slot

	mu     sync.Mutex // held while the active policy changes
	active store.Policy
}

func (p *Policies) decide(o *observation.Observation) policies.Decision {
	p.slot.Sample(o)
	start := time.Now()
	d := p.slot.Decide(o)
	p.record(&d, time.Since(start))
	if d.Tripped {
		go p.withdraw(d.Faulty, d.Fault)
	}
	return d
}

// Advise decides about nodes that are not the gateway's. They may be unlike anything at the
// site, so a fault falls back as usual but is not held against the policy.
func (p *Policies) Advise(o *observation.Observation) policies.Decision {
	start := time.Now()
	d := p.slot.Advise(o)
	p.record(&d, time.Since(start))
	return d
}

func (p *Policies) record(d *policies.Decision, took time.Duration) {
	p.config.OnDecision(d.By == policies.FallbackIdentity, took)
	if d.Fault != nil {
		p.config.Log.Warn("a decision fell back to "+policies.Fallback, "policy", d.Faulty.Name, "version", d.Faulty.Version, "error", d.Fault)
	}
}

// Use makes a policy the active one, if it passes its checks.
func (p *Policies) Use(source *policies.Source) (api.Policy, error) {
	if err := p.config.allowUnsigned(source); err != nil {
		return api.Policy{}, err
	}
	return p.change(source, store.NoChange)
}

// change makes a policy the active one, and stores another change in the same commit.
func (p *Policies) change(source *policies.Source, also store.Change) (api.Policy, error) {
	defer p.config.OnGarbage()
	loaded, err := p.prepare(source)
	if err != nil {
		return api.Policy{}, refusal.Unusable.Errorf("%v", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	record := activeRecord(loaded)
	err = p.commit(func(tx *store.Tx) error { return errors.Join(tx.AddPolicy(&record, source), also(tx)) })
	if err != nil {
		return api.Policy{}, errors.Join(err, loaded.Close())
	}
	p.activate(loaded, record)
	return describe(record), nil
}

// commit refuses a change once the gateway is stopping, as the slot may have been emptied for good.
func (p *Policies) commit(change store.Change) error {
	if p.lifetime.Err() != nil {
		return store.ErrClosed
	}
	return store.AsDiskFull(p.config.Store.Try(change))
}

// prepare loads, checks and warms up a policy, while the active one goes on deciding.
func (p *Policies) prepare(source *policies.Source) (*policies.Loaded, error) {
	probes, err := policies.Probes(p.config.Cluster())
	if err != nil {
		return nil, err
	}
	loaded, err := source.Load(p.config.CacheDir)
	if err != nil {
		return nil, err
	}
	if err := policies.Check(loaded, append(probes, p.slot.Samples()...)); err != nil {
		return nil, errors.Join(err, loaded.Close())
	}
	return loaded, nil
}

func (p *Policies) prepareStored(seq int64) (*policies.Loaded, error) {
	source, err := p.config.Store.PolicySource(seq)
	if err != nil {
		return nil, err
	}
	return p.prepare(source)
}

// activate is called with mu held.
func (p *Policies) activate(loaded *policies.Loaded, record store.Policy) {
	p.active = record
	if err := p.slot.Swap(loaded); err != nil {
		p.config.Log.Error("closing the last policy", "error", err)
	}
	p.config.OnActivation(loaded.Identity)
	p.config.Log.Info("policy active", "policy", loaded.Name, "kind", loaded.Kind, "version", loaded.Version)
	p.config.OnGarbage()
}

// ActiveSource returns what it takes to load the active policy elsewhere.
func (p *Policies) ActiveSource() (*policies.Source, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.config.Store.PolicySource(p.active.Seq)
}

func (p *Policies) list() ([]api.Policy, error) {
	stored, err := p.config.Store.Policies()
	list := make([]api.Policy, len(stored))
	for i, record := range stored {
		list[i] = describe(record)
	}
	return list, err
}

func (p *Policies) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.slot.Swap(nil)
}

// activeRecord describes a policy that becomes active now. The store gives it its Seq.
func activeRecord(loaded *policies.Loaded) store.Policy {
	return store.Policy{Name: loaded.Name, Kind: loaded.Kind, Version: loaded.Version, State: store.PolicyActive, ActivatedAt: time.Now().UTC()}
}

var apiStates = map[store.PolicyState]api.PolicyState{
	store.PolicyActive:     api.Active,
	store.PolicyStandby:    api.Standby,
	store.PolicyRolledBack: api.RolledBack,
	store.PolicyFaulty:     api.Faulty,
}

func describe(record store.Policy) api.Policy {
	return api.Policy{
		Identity:    policies.Identity{Name: record.Name, Kind: record.Kind, Version: record.Version},
		State:       apiStates[record.State],
		ActivatedAt: record.ActivatedAt,
		Fault:       record.Fault,
	}
}
