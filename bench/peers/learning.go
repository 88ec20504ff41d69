//go:build linux

package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/verge-runtime/verge/bench/internal/load"
	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/policies/onnxhost"
	"github.com/verge-runtime/verge/sim/scenario"
	"github.com/verge-runtime/verge/trainer"
)

const sb3 = "bench/peers/sb3.py"

// ppo trains the paper's architecture, which has 267 inputs on its cluster. A step goes through
// two actors and the critic here, and through one actor and the critic in the peer.
func ppo() {
	const rollout = 16_384
	for _, minibatch := range []int{512, 64} {
		var course []trainer.Progress
		t := must.Get(trainer.New(trainer.Config{
			Arch: "paper", Seed: 1, Steps: 20 * rollout, Updates: &trainer.Updates{Steps: rollout, Minibatch: minibatch, Epochs: 4},
			Workload: trainer.Workload{Training: []trainer.Case{{Scenario: scenario.Paper()}}}, Report: func(p trainer.Progress) { course = append(course, p) },
		}))
		must.Do(t.Run(context.Background()))
		first, last := course[0], course[len(course)-1]
		rates(fmt.Sprint("PPO with minibatches of ", minibatch), "Stable-Baselines3", "steps",
			float64(last.Steps-first.Steps)/(last.ElapsedS-first.ElapsedS), numbers(nil, "python", sb3, "train", strconv.Itoa(minibatch))[0])
	}
}

func onnx() {
	p := must.Get(onnxhost.Load(must.Get((&policies.Source{Name: policies.Default}).Trained())))
	defer p.Close()
	decide, o := load.Decision(24, p)
	ours := microseconds(decide)
	times("An ONNX decision at 24 nodes", "Stable-Baselines3's predict", ours, numbers(nil, "python", sb3, "predict")[0])
	times("The same", "its two runs alone", ours, microseconds(func() {
		must.Get(p.NodeScores(o))
		must.Get(p.TierScores(o))
	}))
}
