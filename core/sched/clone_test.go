package sched_test

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/core/sched"
)

// player reports a scheduler's effects back to it in a seeded order, and writes down all that it sees.
type player struct {
	*sched.Scheduler
	source     rand.PCG
	pending    []sched.Event
	now        float64
	transcript string
}

func (p *player) Place(o *observation.Observation) (int, error) {
	p.transcript += fmt.Sprintln(crc32.ChecksumIEEE(o.Bytes()))
	i := rand.New(&p.source).IntN(o.Len())
	for !o.Eligible(i) {
		i = (i + 1) % o.Len()
	}
	return i, nil
}

func (p *player) play(t *testing.T, steps int) {
	for ; steps > 0 && len(p.pending) > 0; steps-- {
		i := rand.New(&p.source).IntN(len(p.pending))
		p.now++
		p.Step(p.now, p.pending[i])
		p.pending = slices.Delete(p.pending, i, i+1)
		e, err := p.Ready(p.now)
		if err != nil {
			t.Fatal(err)
		}
		p.transcript += fmt.Sprintln(*e, p.EnergyJoules(p.now))
		for _, w := range e.Wakes {
			p.pending = append(p.pending, sched.Woke{Node: w.Node})
		}
		for _, x := range e.Transfers {
			p.pending = append(p.pending, sched.Arrived{Transfer: x.ID})
		}
		for _, id := range e.Started {
			p.pending = append(p.pending, sched.Finished{Task: id, OutputBytes: []int64{int64(p.now)}})
		}
	}
}

func TestACloneGoesOnAsItsOriginalWouldAndLeavesThatAlone(t *testing.T) {
	node := cluster.Node{Cores: 2, Speed: 1, BandwidthBps: 1, IdleWatts: 1, BusyWatts: 2, Sleep: &cluster.Sleep{AfterS: 1, WakeS: 1}}
	site := &cluster.Cluster{Nodes: []cluster.Node{node, node, node}}
	site.Nodes[0].Local = true
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		original := &player{source: *rand.NewPCG(seed, 1)}
		original.Scheduler = sched.New(site, original, seed)
		for id := range 5 {
			w := randomWorkflow(rng)
			if err := w.Link(); err != nil {
				t.Fatal(err)
			}
			original.pending = append(original.pending, sched.Submit{ID: id, Spec: &w, DeadlineS: 30})
		}
		original.play(t, 1+rng.IntN(20))
		twin := *original
		twin.Scheduler = original.Clone(&twin)
		twin.pending = slices.Clone(original.pending)
		twin.play(t, 1000)
		original.play(t, 1000)
		if twin.transcript != original.transcript {
			t.Fatalf("seed %d: the clone saw\n%s\nand the original\n%s", seed, twin.transcript, original.transcript)
		}
	}
}
