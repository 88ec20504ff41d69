package outdir

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// archive takes entries written as LABEL:NAME=CONTENT, or LABEL:NAME/ for a folder.
func archive(t *testing.T, entries string) []byte {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, entry := range strings.Fields(entries) {
		label, rest, _ := strings.Cut(entry, ":")
		name, content, _ := strings.Cut(rest, "=")
		check(t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content)), PAXRecords: map[string]string{"comment": label}}))
		_, err := w.Write([]byte(content))
		check(t, err)
	}
	check(t, w.Close())
	return data.Bytes()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listing(t *testing.T, dir string) string {
	var files []string
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if data, readErr := os.ReadFile(filepath.Join(dir, name)); readErr == nil && name != manifestName {
			files = append(files, name+"="+string(data))
		}
		return err
	}))
	return regexp.MustCompile(`verge-replaced-\w+`).ReplaceAllString(strings.Join(files, " "), "ASIDE")
}

func TestASecondDelivery(t *testing.T) {
	for name, c := range map[string]struct{ first, users, second, want string }{
		"replaces a folder whole":        {"p:parts/ p:parts/1=a p:parts/2=a", "", "p:parts/ p:parts/1=b", "parts/1=b"},
		"replaces another's folder":      {"p:parts/ p:parts/2=a", "", "q:parts/ q:parts/1=b", "parts/1=b"},
		"replaces a pattern's matches":   {"p:a.png=a p:b.png=a", "", "p:c.png=b", "c.png=b"},
		"replaces all the copies":        {"c:cam/1/n=a c:cam/2/n=a", "", "c:cam/1/n=b", "cam/1/n=b"},
		"leaves other outputs":           {"p:a.png=a r:report=a", "", "q:b.png=b", "a.png=a b.png=b report=a"},
		"leaves what the user added":     {"p:parts/ p:parts/2=a", "parts/notes=u", "p:parts/ p:parts/1=b", "parts/1=b parts/notes=u"},
		"leaves what the user changed":   {"p:a.png=a", "a.png=u", "p:b.png=b", "a.png=u b.png=b"},
		"sets aside the user's file":     {"r:report=a", "report=u", "r:report=b", "report=b ASIDE/report=u"},
		"sets aside the user's folder":   {"", "report/x=u", "r:report=b", "report=b ASIDE/report/x=u"},
		"sets aside a file in the way":   {"", "cam=u", "c:cam/1/n=b", "cam/1/n=b ASIDE/cam=u"},
		"keeps no copy of the same file": {"", "report=b", "r:report=b", "report=b"},
		"turns a file into a folder":     {"r:cam=a", "", "c:cam/1/n=b", "cam/1/n=b"},
		"turns a folder into a file":     {"c:cam/1/n=a", "", "r:cam=b", "cam=b"},
	} {
		dir := t.TempDir()
		_, err := Deliver(bytes.NewReader(archive(t, c.first)), dir)
		check(t, err)
		if path, content, found := strings.Cut(c.users, "="); found {
			check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
			check(t, os.WriteFile(filepath.Join(dir, path), []byte(content), 0o644))
		}
		done, err := Deliver(bytes.NewReader(archive(t, c.second)), dir)
		check(t, err)
		if got := listing(t, dir); got != c.want || (done.SetAside != "") != strings.Contains(c.want, "ASIDE") {
			t.Errorf("it %s: got %q and %+v, want %q", name, got, done, c.want)
		}
	}
}

func TestADownloadThatIsCutShortChangesNothing(t *testing.T) {
	dir := t.TempDir()
	_, err := Deliver(bytes.NewReader(archive(t, "p:a=1 p:b=1")), dir)
	check(t, err)
	second := archive(t, "p:a=2 p:b=2222")
	if _, err := Deliver(bytes.NewReader(second[:bytes.Index(second, []byte("2222"))+1]), dir); err == nil {
		t.Error("it succeeded")
	}
	if got := listing(t, dir); got != "a=1 b=1" {
		t.Errorf("the folder has %q", got)
	}
}
