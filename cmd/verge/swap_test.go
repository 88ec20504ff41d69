package main

import (
	"flag"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/models/onnxpb"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/wasm/modules"
)

var swaps = flag.Int("swaps", 40, "how often TestSwapsUnderLoad swaps the policy")

func guest(name string) string { return repository + "/policies/testdata/" + name + ".wasm" }

func (r *rig) policyStates() string {
	var states []string
	for _, p := range must(r.Policies(r.Context())).Policies {
		states = append(states, p.Name+" "+string(p.State))
	}
	return strings.Join(states, ", ")
}

func (r *rig) wantPolicies(want string) {
	r.Helper()
	if got := r.policyStates(); got != want {
		r.Errorf(" got %s\nwant %s", got, want)
	}
}

func TestUseRollBackAndRestart(t *testing.T) {
	r := serve(t, "--policy", "eda")
	_, err := try("policy", "rollback", "--data", r.data)
	contains(t, err, "no earlier policy")
	for _, name := range []string{"abi", "always-wrong", "endless-initialize"} {
		_, err := try("policy", "use", guest("refused/"+name), "--data", r.data)
		contains(t, err, "policy "+name+".wasm: ")
	}
	r.wantPolicies("eda active")

	// Both files are gone by the restart, and the unchanged --policy does not undo the swaps.
	if err := must((&policies.Source{Name: policies.Default}).Trained()).Write(r.path("mine")); err != nil {
		t.Fatal(err)
	}
	contains(t, r.cli("policy", "use", r.write("first.wasm", string(must(os.ReadFile(guest("faults/trap")))))), "first.wasm (wasm")
	contains(t, r.cli("policy", "use", r.path("mine")), "mine (onnx")
	os.RemoveAll(r.path("mine"))
	os.Remove(r.path("first.wasm"))
	r.stop(syscall.SIGKILL)
	for _, want := range []string{"mine", "first.wasm", "eda"} {
		if want == "mine" {
			r.start()
		} else {
			r.cli("policy", "rollback")
		}
		contains(t, r.cli("policy", "list"), want)
		if got := r.wait(r.submit(noOp)).Tasks[0].Policy; got != want {
			t.Errorf("the task was placed by %s, want %s", got, want)
		}
	}
	r.wantPolicies("mine rolled_back, first.wasm rolled_back, eda active")

	r.stop(syscall.SIGTERM)
	r.flags = []string{"--policy", "ees"}
	contains(t, r.start().policyStates(), "ees active")
}

// nanAtSeven is the shipped policy, with NaN scores when the task's priority is 7.
func nanAtSeven() *bundle.Bundle {
	b := must((&policies.Source{Name: policies.Default}).Trained())
	var model onnxpb.ModelProto
	if err := proto.Unmarshal(b.Node, &model); err != nil {
		panic(err)
	}
	g := model.Graph
	priority := make([]float32, g.Input[0].Type.GetTensorType().Shape.Dim[1].GetDimValue())
	priority[5] = -1
	float := new(int32(onnxpb.TensorProto_FLOAT))
	g.Initializer = append(g.Initializer,
		&onnxpb.TensorProto{Name: new("p"), DataType: float, Dims: []int64{int64(len(priority)), 1}, FloatData: priority},
		&onnxpb.TensorProto{Name: new("six"), DataType: float, Dims: []int64{1}, FloatData: []float32{6}})
	g.Node[len(g.Node)-1].Output[0] = "scores"
	for _, op := range [][]string{{"Gemm", "left", "task", "p", "six"}, {"Sqrt", "root", "left"}, {"Add", bundle.NodeScores, "scores", "root"}} {
		g.Node = append(g.Node, &onnxpb.NodeProto{OpType: &op[0], Output: op[1:2], Input: op[2:]})
	}
	return must(bundle.New(bundle.Manifest{ObservationVersion: 1}, b.Tier, must(proto.Marshal(&model))))
}

func TestEachWayToFailFallsBackAndIsRolledBack(t *testing.T) {
	for _, name := range []string{"loop", "recursion", "stack", "trap", "memory", "fill", "host", "index", "nan"} {
		t.Run(name, func(t *testing.T) {
			r := serve(t)
			source := &policies.Source{Name: name}
			if name == "nan" {
				source.Bundle = nanAtSeven()
			} else {
				source.Module = must(os.ReadFile(guest("faults/" + name)))
			}
			must(r.UsePolicy(t.Context(), source))
			contains(t, r.wait(r.submit(noOp)).Tasks[0].Policy, name)

			defer keepBusy(func() { contains(t, r.http("GET", "/v1/nodes", ""), "200 ") })()
			for range 3 {
				task := r.ends(r.submit("priority: 7\n"+noOp), "succeeded: a succeeded 1").Tasks[0]
				contains(t, task.Policy+" "+task.PolicyVersion, "eft fallback")
			}
			eventually(t, "it is rolled back", func() bool { return r.policyStates() == name+" faulty, default active" })
			contains(t, r.wait(r.submit("priority: 7\n" + noOp)).Tasks[0].Policy, "default")
			contains(t, r.log(), "a decision fell back to eft", "rolling back")
			if fallbacks, rollbacks := r.metric("verge_policy_fallbacks_total"), r.metric("verge_policy_rollbacks_total"); fallbacks != 3 || rollbacks != 1 {
				t.Errorf("%v fallbacks and %v roll-backs were counted", fallbacks, rollbacks)
			}

			// The gateway has now recorded what makes it fail.
			_, err := r.UsePolicy(t.Context(), source)
			contains(t, err, "failed trial decision")
		})
	}
}

// keepBusy calls a function over and over, until the one that it returns is called.
func keepBusy(work func()) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for ; !stopped.Load(); time.Sleep(time.Millisecond) {
			work()
		}
	})
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}

func TestSwapsUnderLoad(t *testing.T) {
	r := wide(t)
	goGuest := &policies.Source{Name: "go", Module: must(modules.Read("eft"))}
	trained := &policies.Source{Name: "trained", Bundle: must((&policies.Source{Name: policies.Default}).Trained())}
	sources := []*policies.Source{goGuest, goGuest, trained, trained, {Name: "thrift"}, must(policies.Read(guest("faults/trap"))), {Name: policies.Default}}

	var decisions atomic.Int64
	stopWorkflows := keepBusy(func() {
		r.ends(r.submit("tasks: [{name: a, run: 'true'}, {name: b, after: a, run: 'true'}]"), "succeeded: a succeeded 1, b succeeded 1")
		decisions.Add(2)
	})
	stopQuestions := keepBusy(func() {
		if _, err := r.Place(t.Context(), &api.PlaceRequest{Nodes: []api.PlaceNode{{Name: "a", Cores: 1}, {Name: "b", Tier: "cloud", Cores: 2}}}); err != nil {
			t.Error(err)
		}
		decisions.Add(1)
	})
	// The least memory in each quarter of the run leaves out garbage that is yet to be collected.
	least := slices.Repeat([]float64{math.Inf(1)}, 4)
	for i := range *swaps {
		if _, err := r.ForcePolicy(t.Context(), sources[i%len(sources)]); err != nil {
			t.Error(err)
		}
		quarter := &least[4*i / *swaps]
		*quarter = min(*quarter, r.metric("process_resident_memory_bytes")/1e6)
	}
	stopWorkflows()
	stopQuestions()

	t.Logf("%d swaps, %d decisions; least resident memory in each quarter: %.0f MB", *swaps, decisions.Load(), least)
	if made, fallbacks := r.metric("verge_decision_seconds_count"), r.metric("verge_policy_fallbacks_total"); made != float64(decisions.Load()) || fallbacks != 0 {
		t.Errorf("%d decisions were asked for, %v made, and %v fell back", decisions.Load(), made, fallbacks)
	}
	// A short run ends before the heap has settled.
	if *swaps >= 400 && least[3] > least[1]*1.15 {
		t.Errorf("memory grew: %.0f MB", least)
	}
}
