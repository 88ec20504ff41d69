package client

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/formats/vergeyaml"
	"github.com/verge-runtime/verge/runtime/api"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New(server.URL, "token", "")
	check(t, err)
	return c
}

func TestTheTokenGoesInTheClearOnLoopbackOnly(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:7411":           "http://127.0.0.1:7411",
		"localhost:7411":           "http://localhost:7411",
		"gateway.example:7411":     "https://gateway.example:7411",
		"https://gateway.example/": "https://gateway.example",
		"http://gateway.example":   "",
		"ftp://localhost":          "",
		"":                         "",
	} {
		got := ""
		if c, err := New(address, "token", ""); err == nil {
			got = c.base
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", address, got, want)
		}
	}
}

func TestOnlyThePinnedKeyIsTrusted(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	for pin, want := range map[string]string{
		api.Fingerprint(server.Certificate()): "<nil>",
		"another":                             "fingerprint is " + api.Fingerprint(server.Certificate()),
		"":                                    "set VERGE_FINGERPRINT",
	} {
		c, err := New(server.URL, "token", pin)
		check(t, err)
		if _, err := c.List(t.Context(), 1); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with the pin %q: %v", pin, err)
		}
	}
}

func TestARefusalHasItsStatusAndItsWords(t *testing.T) {
	for body, want := range map[string]string{`{"error": "it is full"}`: "it is full", "a proxy's page": "429 Too Many Requests: a proxy's page"} {
		c := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, http.StatusTooManyRequests) })
		_, err := c.Wait(t.Context(), "id")
		if refusal, ok := errors.AsType[*api.Error](err); !ok || refusal.Status != http.StatusTooManyRequests || !strings.HasSuffix(refusal.Message, want) {
			t.Errorf("%s gives %#v", body, err)
		}
	}
}

func TestWaitRidesOutARestart(t *testing.T) {
	var calls atomic.Int32
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		switch calls.Add(1) {
		case 1:
			fmt.Fprint(w, `{"state": "running"}`)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			panic(http.ErrAbortHandler)
		default:
			fmt.Fprint(w, `{"state": "failed"}`)
		}
	})
	if w, err := c.Wait(t.Context(), "id"); err != nil || w.State != api.Failed {
		t.Errorf("it returned %+v, with error %v", w, err)
	}
}

func TestSubmitSendsTheWorkflowWithItsOwnFiles(t *testing.T) {
	dir := t.TempDir()
	s := &Submission{Path: filepath.Join(dir, "w.yaml"), Text: []byte("{files: [lib], tasks: [{name: a, run: x}]}"), Params: []string{"A=b&c"}, Key: "key"}
	spec, err := formats.ParseStoredWorkflow(s.Path, s.Text, vergeyaml.PresentDialect)
	check(t, err)
	if _, err := OwnFiles(spec); !strings.Contains(fmt.Sprint(err), "there is no lib beside") {
		t.Errorf("without its folder: %v", err)
	}
	check(t, os.MkdirAll(filepath.Join(dir, "lib", "sub"), 0o755))
	if _, err := OwnFiles(spec); !strings.Contains(fmt.Sprint(err), "holds no file") {
		t.Errorf("with an empty folder: %v", err)
	}
	check(t, os.WriteFile(filepath.Join(dir, "lib", "sub", "a.py"), []byte("code"), 0o644))
	s.Files, err = OwnFiles(spec)
	check(t, err)

	// The server gives as the id all that it was sent.
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var text []byte
		if part, _, err := r.FormFile(api.WorkflowPart); err == nil {
			text, _ = io.ReadAll(part)
		}
		got := []string{r.Header.Get("Authorization"), r.Header.Get("Idempotency-Key"), r.FormValue("param"), r.FormValue("file:lib/sub/a.py"), string(text)}
		fmt.Fprintf(w, `{"id": %q}`, strings.Join(got, "|"))
	})
	if got, err := c.Submit(t.Context(), s); got != "Bearer token|key|A=b&c|code|"+string(s.Text) {
		t.Errorf("the server got %q, with error %v", got, err)
	}
}
