package main

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/client"
)

// plantOddTree makes the folder "odd", with all that a file can have.
func plantOddTree(t *testing.T, dir string) {
	shell(t, "cd "+dir+`
mkdir -p odd/bin odd/empty/within odd/private odd/sealed "odd/a b" odd/many
cd odd
echo secret > private/key; echo same > twin1; echo same > twin2; : > nothing; echo x > sealed/file; echo '#!/bin/sh' > bin/unused.sh
echo 1 > 'a b/"quoted" \ *'; echo 2 > ./-dash; echo 3 > .hidden; echo 4 > über; echo 5 > 'line
break'
printf 6 > "$(printf 'not\377utf8')" || true # some file systems refuse it
for i in $(seq 300); do echo $i > many/$i; done
ln -s /bin/sh bin/interp; ln -s bin relative; ln -s /no/such/file dangling; ln -s ../../../.. up; ln -s loop loop
chmod 600 private/key; chmod 700 private; chmod 755 twin1; chmod 444 twin2; chmod 666 nothing; chmod 555 sealed
touch -t 200102030405.06 twin1 empty sealed`)
	t.Cleanup(func() { shell(t, "chmod -R u+w "+filepath.Dir(dir)+" || true") }) // so that the test's folders can be removed
}

// survey describes all that lies in a folder.
func survey(t *testing.T, dir string) string {
	var text strings.Builder
	noError(t, filepath.Walk(dir, func(at string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.Readlink(at)
		if info.Mode().IsRegular() {
			content = string(must(os.ReadFile(at)))
		}
		fmt.Fprintf(&text, "%q %v %d %q\n", at[len(dir):], info.Mode(), info.ModTime().UnixNano(), content)
		return nil
	}))
	return text.String()
}

func sameTrees(t *testing.T, want, got string) {
	t.Helper()
	wanted, found := strings.Split(survey(t, want), "\n"), strings.Split(survey(t, got), "\n")
	for i := range min(len(wanted), len(found)) {
		if wanted[i] != found[i] {
			t.Errorf("%s has %s, want %s", got, found[i], wanted[i])
			return
		}
	}
}

// counting counts the bytes of requests' bodies.
type counting struct {
	next  http.RoundTripper
	bytes atomic.Int64
}

func (c *counting) Write(p []byte) (int, error) {
	c.bytes.Add(int64(len(p)))
	return len(p), nil
}

func (c *counting) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		r.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(r.Body, c), r.Body}
	}
	return c.next.RoundTrip(r)
}

// submitFile is `verge submit`, and also returns how many bytes that sent.
func (r *rig) submitFile(path, key string) (id string, sent int64, err error) {
	counter := &counting{next: r.HTTP.Transport}
	r.HTTP.Transport = counter
	defer func() { r.HTTP.Transport = counter.next }()
	s := must(readSubmission(path, nil))
	s.Key = key
	id, err = r.Submit(r.Context(), s)
	return id, counter.bytes.Load(), err
}

func randomText(bytes int) string {
	data := make([]byte, bytes)
	rand.Read(data)
	return string(data)
}

func TestFilesArriveAsTheyLeftAndAreSentOnce(t *testing.T) {
	s := newSite(t, "--agents", freeAddresses(1)[0])
	s.join("far")
	dir := t.TempDir()
	plantOddTree(t, dir)
	write := func(name, text string) { noError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)) }
	write("model", randomText(3_000_000))
	write("tool", "#!/bin/sh\nodd/bin/interp -c 'cksum clip' > sum")
	// Each task hands on what it was given, so a loss on any leg shows in the results.
	write("w.yaml", `files: [odd, model, clip, tool]
tasks:
  - {name: one, where: {node: far}, run: ./tool, outputs: [odd, sum], keep: [sum]}
  - {name: two, after: one, where: {node: local}, inputs: [one/odd], run: cp -a odd second, outputs: [second]}
  - {name: three, after: two, where: {node: far}, inputs: [second], run: mkdir last; cp -a second last/odd, outputs: [last]}`)
	for _, mostBytes := range []int64{3_700_000, 503_000} {
		write("clip", randomText(500_000))
		id, sent, err := s.submitFile(dir+"/w.yaml", "")
		if err != nil || sent > mostBytes {
			t.Fatalf("it sent %d bytes, with error %v", sent, err)
		}
		s.ends(id, "succeeded: one succeeded 1, two succeeded 1, three succeeded 1")
		if said := s.cli("fetch", id, "--out", dir+"/out"); !strings.Contains(said, "/out/last/odd/dangling\n") {
			t.Errorf("fetch said %.500s", said)
		}
		sameTrees(t, dir+"/odd", dir+"/out/last/odd")
		contains(t, shell(t, "cd "+dir+"; cksum clip; ls out"), readFile(dir+"/out/sum")+"\nlast\nsum\n")
	}
}

func TestRunKeepsFilesAsTheyAre(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	plantOddTree(t, dir)
	noError(t, os.WriteFile(dir+"/w.yaml", []byte("files: [odd]\ntasks: [{name: a, run: cp -a odd copy, outputs: [copy]}]"), 0o644))
	verge(t, "run", dir+"/w.yaml", "--out", dir+"/out", "--policy", "eft")
	sameTrees(t, dir+"/odd", dir+"/out/copy")
}

func TestAKeyKnowsTheSameFilesHoweverTheyWereSent(t *testing.T) {
	r := serve(t)
	noError(t, os.Mkdir(r.path("lib"), 0o755))
	file := r.write("lib/a", "one")
	path := r.write("w.yaml", "files: [lib]\ntasks: [{name: a, run: 'true'}]")
	plain := must(readSubmission(path, nil))
	plain.Key, plain.Files, plain.Workflow = "plain", must(client.OwnFiles(plain.Workflow)), nil // as the last release sent it
	first := map[string]string{"plain": must(r.Submit(t.Context(), plain)), "new": strings.TrimSpace(r.cli("submit", path, "--idempotency-key", "new"))}
	noError(t, os.Chtimes(file, time.Time{}, time.Unix(1, 0)))
	for key, want := range first {
		if id, _, err := r.submitFile(path, key); id != want {
			t.Errorf("a repeat of %s gives %q, with error %v", key, id, err)
		}
	}
	r.write("lib/a", "two")
	for key, id := range first {
		_, _, err := r.submitFile(path, key)
		contains(t, err, "another request, which made workflow "+id)
	}
}

// storedAs finds the file in which the gateway keeps some content.
func (r *rig) storedAs(content string) string {
	return must(filepath.Glob(fmt.Sprintf("%s/*/blobs/%x", r.data, sha256.Sum256([]byte(content)))))[0]
}

// losing removes a file from the gateway, between a client's last question and its first upload.
type losing struct {
	next http.RoundTripper
	path string
	once sync.Once
}

func (l *losing) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path == "/v1/schedules" {
		l.once.Do(func() { os.Remove(l.path) })
	}
	return l.next.RoundTrip(r)
}

func TestAnUploadReplacesWhatTheGatewayHasLost(t *testing.T) {
	r := serve(t)
	r.write("model", "weights")
	s := must(readSubmission(r.write("w.yaml", "schedule: '0 0 29 2 *'\nfiles: [model]\ntasks: [{name: a, run: cat model}]"), nil))
	must(r.ApplySchedule(t.Context(), s))
	stored := r.storedAs("weights")
	noError(t, os.WriteFile(stored, []byte("weighty"), 0o600))
	must(r.ApplySchedule(t.Context(), s))
	contains(t, readFile(stored), "weights")
	r.HTTP.Transport = &losing{next: r.HTTP.Transport, path: stored}
	must(r.ApplySchedule(t.Context(), s))
	contains(t, readFile(stored), "weights")
}

func TestAWrongUploadIsRefused(t *testing.T) {
	r := serve(t, "--max-files-size", "1MB")
	part := func(name, content string) string {
		return "--b\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + content + "\r\n"
	}
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte("text")))
	manifest := func(blobs string) string {
		return part(api.ManifestPart, `{"files": {"f": "file 644 0 4 `+hash+`"}, "blobs": [`+blobs+`]}`)
	}
	whole := manifest(`{"hash": "` + hash + `", "size": 4}`)
	for _, c := range [][2]string{
		{manifest("") + part("blobs", "") + "--b--", `409 {"error":"the gateway lacks`},
		{whole + part("blobs", "test") + "--b--", "does not match its hash"},
		{whole + "--b--", "must end with one more part"},
		{whole + part("blobs", "text") + part("file:f", "text") + "--b--", "must end with one more part"},
		{whole + part("blobs", "text"), "400"},
		{part(api.ManifestPart, `{"files": {"f": "pipe"}}`) + "--b--", "/files/f"},
		{whole + part("blobs", "text") + "--b--", "201"},
	} {
		body := part("workflow", "{files: [f], tasks: [{name: a, run: 'true'}]}") + c[0]
		contains(t, r.http("POST", "/v1/workflows", body, "Content-Type", "multipart/form-data; boundary=b"), c[1])
	}
	contains(t, r.http("POST", "/v1/blobs/missing", `{"refs": ["folder 0 0 4 `+hash+` 100000 0"]}`), "413", "100000 files")
	r.write("big", randomText(30_000_000))
	_, sent, err := r.submitFile(r.write("w.yaml", "files: [big]\ntasks: [{name: a, run: 'true'}]"), "")
	if refused, _ := errors.AsType[*api.Error](err); refused == nil || !strings.Contains(refused.Message, "--max-files-size") || sent > 25_000_000 {
		t.Errorf("after %d bytes: %v", sent, err)
	}
}

func TestTheRestOfDamagedResultsCanBeFetched(t *testing.T) {
	r := serve(t)
	id := r.submit(`tasks: [{name: a, run: "mkdir d; printf rotten > d/bad; printf sound > d/good; printf other > f; echo > a.png", outputs: [d, f, "*.png"]}]`)
	r.ends(id, "succeeded: a succeeded 1")
	noError(t, os.WriteFile(r.storedAs("rotten"), []byte("rotted"), 0o600))
	shell(t, "rm $(grep -l '^.a.png. file' "+filepath.Dir(r.storedAs("sound"))+"/*)") // the list of the pattern's matches
	out := filepath.Join(t.TempDir(), "out")
	_, err := try("fetch", id, "--out", out, "--data", r.data)
	contains(t, err, `["d/bad" "*.png"]`, "--skip-damaged")
	if _, err := os.Lstat(out); err == nil {
		t.Error("it wrote something")
	}
	said := shell(t, "verge fetch "+id+" --skip-damaged --data "+r.data+" --out "+out+" 2>&1 >/dev/null; cd "+out+"; ls d; cat d/good f")
	contains(t, said, `"d/bad" is damaged`, `"*.png" is damaged`, "\ngood\nsoundother")
}
