//go:build linux

package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/bench/internal/rig"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/sim/scenario"
)

// placeRequest describes the paper's cluster in some state.
func placeRequest(rng *rand.Rand) []byte {
	r := api.PlaceRequest{Task: api.PlaceTask{RuntimeS: float64(1 + rng.IntN(100)), DeadlineS: 120}}
	for _, n := range scenario.Paper().Cluster.Nodes {
		node := api.PlaceNode{Name: n.Name, Tier: n.Tier.String(), Cores: n.Cores, Speed: n.Speed, IdleWatts: n.IdleWatts, BusyWatts: n.BusyWatts}
		if rng.IntN(2) == 0 {
			node.BusyCores, node.BusyForS = 1+rng.IntN(n.Cores), float64(1+rng.IntN(60))
		}
		r.Nodes = append(r.Nodes, node)
	}
	r.Nodes[rng.IntN(len(r.Nodes))].InputBytes = 1e9
	return must.Get(json.Marshal(r, json.OmitZeroStructFields(true)))
}

// place has wrk share the machine with the gateway, and go round a hundred different requests.
func place() {
	dir, rng := rig.TempDir(), rand.New(rand.NewPCG(1, 1))
	defer os.RemoveAll(dir)
	for _, policy := range []string{"default", "eft"} {
		g := rig.Serve(dir+"/data", "--policy", policy)
		var bodies []string
		for range 100 {
			bodies = append(bodies, "[["+string(placeRequest(rng))+"]]")
		}
		script := rig.Write(dir, "place.lua", fmt.Sprintf(`local requests, i = {%s}, 0
function init() for k, body in ipairs(requests) do requests[k] = wrk.format("POST", nil, nil, body) end end
function request() i = i %% #requests + 1; return requests[i] end`, strings.Join(bodies, ",")))
		rate := func(path string, more ...string) float64 {
			return median(func() float64 {
				out := string(must.Get(exec.Command("wrk", append(more, "-t1", "-c16", "-d2s", g.Address+path)...).Output()))
				if strings.Contains(out, "Non-2xx") {
					log.Panic(out)
				}
				return must.Get(strconv.ParseFloat(regexp.MustCompile(`Requests/sec: *(\S+)`).FindStringSubmatch(out)[1], 64))
			})
		}
		rates("POST /v1/place at 24 nodes with "+policy, "/healthz", "requests", rate("/v1/place", "-s", script, "-H", "Authorization: Bearer "+g.Token), rate("/healthz"))
		g.Process.Stop()
	}
}
