//go:build linux

package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/bench/internal/rig"
	"github.com/verge-runtime/verge/internal/link"
)

const directBytes = 1_000_000_000

// againstCurl times a file from one agent to another, and the same number of bytes with curl, by turns.
func againstCurl(dir string) {
	const rounds = 3
	g := rig.Serve(filepath.Join(dir, "data"))
	defer g.Process.Stop()
	token := must.Get(g.JoinToken(ctx, time.Hour))
	toGateway := must.Get(link.To(token.Addresses[0], 0))
	agents := map[string]rig.Process{}
	for _, name := range []string{"a", "b"} {
		agents[name] = join(dir, token.Token, name, "--gateway", toGateway.Addr().String(), "--cache-size", "1MB")
		defer agents[name].Stop()
	}
	g.AwaitNodes(3)
	server := serveNoise(filepath.Join(dir, "served"))
	defer server.Close()

	var curlS, agentsS []float64
	for range rounds {
		curlS = append(curlS, timeCurl(server.URL, filepath.Join(dir, "fetched")))
		agentsS = append(agentsS, timeAgents(g))
	}
	fmt.Printf("1 GB with curl over TLS: %.2f s, the median of %.2f\n", median(curlS), curlS)
	fmt.Printf("1 GB between two agents: %.2f s, the median of %.2f\n", median(agentsS), agentsS)
	fmt.Printf("ratio: %.2f\n", median(agentsS)/median(curlS))
	fmt.Printf("all that passed between the agents and the gateway: %d kB\n", toGateway.Bytes.Load()/1000)
	fmt.Printf("the sender: %s\nthe receiver: %s\n", agents["a"].Memory(), agents["b"].Memory())
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func serveNoise(path string) *httptest.Server {
	f := must.Get(os.Create(path))
	must.Get(io.CopyN(f, rand.Reader, directBytes))
	must.Do(f.Close())
	return httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) }))
}

func timeCurl(url, path string) (seconds float64) {
	syscall.Sync()
	began := time.Now()
	must.Do(exec.Command("curl", "--silent", "--fail", "--insecure", "--noproxy", "*", "--output", path, url).Run())
	seconds = time.Since(began).Seconds()
	must.Do(os.Remove(path))
	return seconds
}

// timeAgents counts from the end of a task between the writer and the reader, as the file moves only once the reader is placed.
func timeAgents(g *rig.Gateway) (seconds float64) {
	w := g.Run(fmt.Sprintf(`tasks:
  - {name: write, where: {node: a}, run: head -c %d /dev/urandom > f, outputs: [f]}
  - {name: settle, where: {node: a}, after: write, inputs: [], run: sync}
  - {name: read, where: {node: b}, after: [write, settle], inputs: [f], run: test $(wc -c < f) = %[1]d}`, directBytes))
	return w.Tasks[2].StartedAt.Sub(w.Tasks[1].StartedAt).Seconds() - w.Tasks[1].RuntimeS
}
