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
	"time"

	"github.com/verge-runtime/verge/bench/internal/must"
	"github.com/verge-runtime/verge/bench/internal/rig"
	"github.com/verge-runtime/verge/internal/link"
)

const directBytes = 1_000_000_000

// settle comes before each timed transfer. It leaves no write pending, and as much memory freshly freed as the
// transfer needs: in a virtual machine, the first use of a page can cost more than all the rest.
var settle = fmt.Sprintf("sync; head -c %d /dev/zero > scratch; rm scratch; sync", directBytes*5/4)

// againstCurl times a file from one agent to another, and the same number of bytes with curl, by turns.
func againstCurl(dir string) {
	const rounds = 5
	server := serveNoise(filepath.Join(dir, "served"))
	defer server.Close()
	var curlS, agentsS []float64
	for range rounds {
		curlS = append(curlS, timeCurl(server.URL, dir))
		agentsS = append(agentsS, timeAgents())
	}
	fmt.Printf("1 GB with curl over TLS: %.2f s, the median of %.2f\n", median(curlS), curlS)
	fmt.Printf("1 GB between two agents: %.2f s, the median of %.2f\n", median(agentsS), agentsS)
	fmt.Printf("ratio: %.2f\n", median(agentsS)/median(curlS))
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func serveNoise(path string) *httptest.Server {
	f := must.Get(os.Create(path))
	must.Get(io.CopyN(f, rand.Reader, directBytes))
	must.Do(f.Close())
	return httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) }))
}

func timeCurl(url, dir string) (seconds float64) {
	path, settling := filepath.Join(dir, "fetched"), exec.Command("sh", "-ec", settle)
	settling.Dir = dir
	must.Do(settling.Run())
	began := time.Now()
	must.Do(exec.Command("curl", "--silent", "--fail", "--insecure", "--noproxy", "*", "--output", path, url).Run())
	seconds = time.Since(began).Seconds()
	must.Do(os.Remove(path))
	return seconds
}

// timeAgents has a new site each time, so that no agent is removing an earlier file. The file moves only once its
// reader is placed, which is when the task that settles has ended.
func timeAgents() (seconds float64) {
	dir := rig.TempDir()
	defer os.RemoveAll(dir)
	g := rig.Serve(filepath.Join(dir, "data"))
	defer g.Process.Stop()
	token := must.Get(g.JoinToken(ctx, time.Hour))
	toGateway := must.Get(link.To(token.Addresses[0], 0))
	defer toGateway.Close()
	a, b := join(dir, token.Token, "a", "--gateway", toGateway.Addr().String()), join(dir, token.Token, "b", "--gateway", toGateway.Addr().String())
	defer a.Stop()
	defer b.Stop()
	g.AwaitNodes(3)
	w := g.Run(fmt.Sprintf(`tasks:
  - {name: write, where: {node: a}, run: head -c %d /dev/urandom > f, outputs: [f]}
  - {name: settle, where: {node: a}, after: write, inputs: [], run: %q}
  - {name: read, where: {node: b}, after: [write, settle], inputs: [f], run: test $(wc -c < f) = %[1]d}`, directBytes, settle))
	fmt.Printf("%d kB passed between the agents and the gateway; the receiver has %s\n", toGateway.Bytes.Load()/1000, b.Memory())
	return w.Tasks[2].StartedAt.Sub(w.Tasks[1].StartedAt).Seconds() - w.Tasks[1].RuntimeS
}
