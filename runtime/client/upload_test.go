package client

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/formats/vergeyaml"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/tree"
	"github.com/verge-runtime/verge/runtime/internal/upload"
)

// lacking is a gateway that has nothing, and misbehaves as it is told to. The id that it gives is what it was sent.
type lacking struct {
	mu        sync.Mutex
	file      string
	changes   int      // how many questions it changes the file after
	refusals  []string // for the first submissions that arrive whole
	isOld     bool
	questions int
}

func (g *lacking) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/v1/workflows" {
		g.answer(w, r)
		return
	}
	if r.ParseMultipartForm(1<<20) != nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.refusals) > 0 {
		http.Error(w, g.refusals[0], http.StatusConflict)
		g.refusals = g.refusals[1:]
		return
	}
	fmt.Fprintf(w, `{"id": "blobs=%s whole=%s"}`, r.FormValue(api.BlobsPart), r.FormValue("file:clip"))
}

func (g *lacking) answer(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var q upload.Question
	if g.isOld || json.UnmarshalRead(r.Body, &q) != nil {
		http.NotFound(w, r)
		return
	}
	g.questions++
	if g.questions <= g.changes {
		_ = os.WriteFile(g.file, fmt.Append(nil, "v", g.questions), 0o644)
	}
	_ = json.MarshalWrite(w, upload.Answer{Missing: []tree.Blob{q.Refs[0].Blob}})
}

func TestAnUploadStartsAfreshWhereThatHelps(t *testing.T) {
	const missing, whole = `{"error": "it has gone", "resend": "missing"}`, `{"error": "other", "resend": "whole"}`
	for _, c := range []struct {
		gateway   *lacking
		want      string
		questions int
	}{
		{&lacking{}, "blobs=v0 whole=", 1},
		{&lacking{changes: 2}, "blobs=v2 whole=", 3},
		{&lacking{changes: 9}, "/clip changed while it was being sent, in each of 4 tries", 4},
		{&lacking{refusals: []string{missing}}, "blobs=v0 whole=", 2},
		{&lacking{refusals: []string{missing, missing, missing, missing}}, "it has gone", 4},
		{&lacking{refusals: []string{`{"error": "no"}`}}, "no", 1},
		{&lacking{refusals: []string{whole}}, "blobs= whole=v0", 1},
		{&lacking{isOld: true}, "blobs= whole=v0", 0},
	} {
		dir := t.TempDir()
		s := &Submission{Path: filepath.Join(dir, "w.yaml"), Text: []byte("{files: [clip], tasks: [{name: a, run: x}]}")}
		var err error
		s.Workflow, err = formats.ParseStoredWorkflow(s.Path, s.Text, vergeyaml.PresentDialect)
		check(t, err)
		c.gateway.file = filepath.Join(dir, "clip")
		check(t, os.WriteFile(c.gateway.file, []byte("v0"), 0o644))
		id, err := serve(t, c.gateway.serve).Submit(t.Context(), s)
		if got := fmt.Sprint(id, " ", err); !strings.Contains(got, c.want) || c.gateway.questions != c.questions {
			t.Errorf("got %q after %d questions, want %q after %d", got, c.gateway.questions, c.want, c.questions)
		}
	}
}
