package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/verge-runtime/verge/internal/link"
	"github.com/verge-runtime/verge/runtime/api"
)

// This file adds agents, and an outside NATS cluster, to the rig.

// natsServer is a real server, as a process that a test can kill.
func natsServer() {
	s := must(server.NewServer(must(server.ProcessConfigFile(os.Args[1]))))
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
}

type site struct {
	*rig
	token   api.JoinToken
	servers []*exec.Cmd // of an outside cluster
}

func newSite(t *testing.T, flags ...string) *site {
	journal := filepath.Join(t.TempDir(), "journal")
	s := &site{rig: serve(t, append([]string{"--lease", "6s", "--policy", "eft", "--journal", journal}, flags...)...)}
	t.Cleanup(func() { // whatever a test has put the gateway through, the scheduler does the same again
		for _, path := range must(filepath.Glob(journal + "*")) {
			replays(t, path, 0, "eft", "random", "default")
		}
	})
	s.token = must(s.JoinToken(t.Context(), time.Hour))
	return s
}

// onBothBrokers runs a test with the embedded server, and with three outside ones.
func onBothBrokers(t *testing.T, test func(*site), flags ...string) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(newSite(t, append(flags, "--agents", freeAddresses(1)[0])...)) })
	t.Run("outside", func(t *testing.T) { test(newOutsideSite(t, flags...)) })
}

var lastPort atomic.Int32

// freeAddresses lie below the ports that the system hands out, so no other test takes one while it is closed.
func freeAddresses(count int) (addresses []string) {
	for len(addresses) < count {
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 20_000+(101*os.Getpid()+int(lastPort.Add(1)))%12_000)); err == nil {
			addresses = append(addresses, l.Addr().String())
			l.Close()
		}
	}
	return addresses
}

func newOutsideSite(t *testing.T, flags ...string) *site {
	dir, issued := t.TempDir(), httptest.NewUnstartedServer(nil)
	issued.StartTLS() // for its certificate, which is good for 127.0.0.1
	issued.Close()
	keyFile := filepath.Join(dir, "nats.pem")
	noError(t, os.WriteFile(keyFile, pemOf(issued.TLS.Certificates[0]), 0o600))
	addresses := freeAddresses(6)
	clients, routes := addresses[:3], addresses[3:]
	s := newSite(t, append(flags, "--nats", "tls://"+strings.Join(clients, ",tls://"), "--nats-ca", keyFile, "--lease", "20s")...)
	for i := range clients {
		config := s.write(fmt.Sprintf("nats-%d.conf", i), fmt.Sprintf(`server_name: n%d
listen: %s
tls {cert_file: %[3]q, key_file: %[3]q, timeout: 10}
jetstream {store_dir: %q}
cluster {name: site, listen: %s, routes: ["nats://%s"]}
%s`, i, clients[i], keyFile, t.TempDir(), routes[i], strings.Join(routes, `", "nats://`), s.cli("nodes", "nats-config")))
		s.servers = append(s.servers, s.spawn(fmt.Sprintf("nats-%d.log", i), "nats-server", config))
	}
	return s
}

func pemOf(c tls.Certificate) []byte {
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(c.PrivateKey))})...)
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// killServer kills one of the outside servers, if there are any.
func (s *site) killServer() {
	if s.servers != nil {
		kill(s.servers[0])
	}
}

func kill(process *exec.Cmd) {
	_ = process.Process.Kill()
	_ = process.Wait()
}

// spawn starts a process that lasts no longer than the test.
func (r *rig) spawn(logName string, args ...string) *exec.Cmd {
	process := exec.Command(args[0], args[1:]...)
	log := must(os.OpenFile(r.path(logName), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))
	defer log.Close()
	process.Stderr = log
	noError(r.T, process.Start())
	r.Cleanup(func() {
		_ = process.Process.Signal(syscall.SIGCONT)
		_ = process.Process.Signal(syscall.SIGTERM)
		timer := time.AfterFunc(5*time.Second, func() { _ = process.Process.Kill() })
		_, _ = process.Wait(), timer.Stop()
		if text := readFile(r.path(logName)); r.Failed() && args[0] == "verge" || strings.Contains(text, "DATA RACE") {
			r.Errorf("%s ends:\n%s", logName, text[max(0, len(text)-2000):])
		}
	})
	return process
}

type worker struct {
	*exec.Cmd
	site       *site
	name, data string
	args       []string
	links      []*link.Link
}

// worker prepares an agent whose only way to the gateway is over links that can be cut.
func (s *site) worker(name string, flags ...string) *worker { return s.workerAt(0, name, flags...) }

// workerAt is worker with links of some bandwidth.
func (s *site) workerAt(bytesPerS float64, name string, flags ...string) *worker {
	w := &worker{site: s, name: name, data: filepath.Join(s.TempDir(), name)}
	w.args = append([]string{"verge", "agent", "--data", w.data, "--join", s.token.Token, "--name", name,
		"--heartbeat", "500ms", "--grace", "0", "--speed", "1", "--cores", "4", "--peers", "127.0.0.1:0"}, flags...)
	for _, address := range s.token.Addresses {
		l := must(link.To(address, bytesPerS))
		s.Cleanup(func() { l.Close() })
		w.links, w.args = append(w.links, l), append(w.args, "--gateway", l.Addr().String())
	}
	return w
}

func (w *worker) start() *worker {
	w.Cmd = w.site.spawn(w.name+".log", w.args...)
	return w
}

func (s *site) join(name string, flags ...string) *worker {
	w := s.worker(name, flags...).start()
	s.becomes(name, api.Awake)
	return w
}

func (w *worker) cut(cut bool) {
	for _, l := range w.links {
		l.Cut(cut)
	}
}

func (w *worker) traffic() (bytes int64) {
	for _, l := range w.links {
		bytes += l.Bytes.Load()
	}
	return bytes
}

func (s *site) node(name string) (n api.Node) {
	nodes := must(s.Nodes(s.Context())).Nodes
	if i := slices.IndexFunc(nodes, func(n api.Node) bool { return n.Name == name }); i >= 0 {
		n = nodes[i]
	}
	return n
}

func (s *site) becomes(name string, state api.NodeState) {
	s.Helper()
	eventually(s.T, name+" is "+string(state), func() bool { return s.node(name).State == state })
}

// output fetches one of a workflow's final outputs.
func (r *rig) output(id, name string) string {
	dir := r.TempDir()
	r.cli("fetch", id, "--out", dir)
	return readFile(filepath.Join(dir, name))
}

// until is a command that waits for the test to write a file.
func until(name string) string { return "until [ -e $SHARED/" + name + " ]; do sleep 0.05; done" }
