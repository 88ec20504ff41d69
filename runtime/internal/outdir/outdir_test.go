package outdir

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/verge-runtime/verge/internal/durable"
)

var stamp = time.Unix(1_500_000_000, 123_456_789)

// archive takes entries written as LABEL:NAME=CONTENT, LABEL:NAME>TARGET for a link or LABEL:NAME/ for a folder.
// Any may end in @MODE. A comma in a label stands for a tab.
func archive(t *testing.T, entries string) []byte {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, entry := range strings.Fields(entries) {
		entry, mode, _ := strings.Cut(entry, "@")
		label, rest, _ := strings.Cut(entry, ":")
		rest, content, _ := strings.Cut(rest, "=")
		name, target, isLink := strings.Cut(rest, ">")
		header := &tar.Header{
			Name: name, Linkname: target, Size: int64(len(content)), ModTime: stamp,
			Format: tar.FormatPAX, PAXRecords: map[string]string{LabelRecord: strings.ReplaceAll(label, ",", "\t")},
		}
		header.Mode, _ = strconv.ParseInt(cmp.Or(mode, "755"), 8, 64)
		if isLink {
			header.Typeflag = tar.TypeSymlink
		}
		check(t, w.WriteHeader(header))
		_, err := w.Write([]byte(content))
		check(t, err)
	}
	check(t, w.Close())
	return data.Bytes()
}

func deliver(t *testing.T, dir, entries string) Delivery {
	t.Helper()
	done, err := Deliver(bytes.NewReader(archive(t, entries)), dir, Run{})
	check(t, err)
	return done
}

// add makes a file or a link of the user's, written as in an archive.
func add(t *testing.T, dir, entry string) {
	rest, content, _ := strings.Cut(entry, "=")
	name, target, isLink := strings.Cut(rest, ">")
	at := filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(at), 0o755))
	check(t, os.RemoveAll(at))
	if isLink {
		check(t, os.Symlink(target, at))
	} else {
		check(t, os.WriteFile(at, []byte(content), 0o644))
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listing gives files, links and empty folders, written as in an archive.
func listing(t *testing.T, dir string) string {
	var files []string
	check(t, filepath.WalkDir(dir, func(at string, d fs.DirEntry, err error) error {
		name, _ := filepath.Rel(dir, at)
		switch {
		case err != nil || name == "." || d.Name() == manifestName:
		case d.IsDir():
			if children, _ := os.ReadDir(at); len(children) == 0 {
				files = append(files, name+"/")
			}
		case d.Type() == fs.ModeSymlink:
			target, _ := os.Readlink(at)
			files = append(files, name+">"+target)
		default:
			data, _ := os.ReadFile(at)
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
		"replaces a link":                {"p:l>a p:m>a", "", "p:l>b", "l>b"},
		"turns a link into a folder":     {"p:l>real r:real/x=a", "", "p:l/x=b", "l/x=b real/x=a"},
		"turns a folder into a link":     {"p:l/ p:l/x=a", "", "p:l>b", "l>b"},
		"leaves a link that was changed": {"p:l>a", "l>u", "p:m=b", "l>u m=b"},
		"tells a link from a file":       {"p:l=a", "l>a", "p:l=b", "l=b ASIDE/l>a"},
		"keeps no copy of the same link": {"", "l>a", "p:l>a", "l>a"},
		"writes through no link":         {"", "real/x=u l>real", "p:l/x=b", "l/x=b real/x=u ASIDE/l>real"},
		"deletes through no link":        {"p:l/x=a", "real/x=a l>real", "p:y=b", "l>real real/x=a y=b"},
		"replaces an empty folder":       {"p:a/ p:a/b/", "", "p:c/", "c/"},
		"leaves a folder that is shared": {"*.a:d/ *.a:d/x.a=a *:d/", "", "*.a:y.a=b", "d/ y.a=b"},
		"leaves another pattern's files": {"*.a:d/ *.a:d/x.a=a", "", "*.b:./ *.b:d/ *.b:d/x.b=b", "d/x.a=a d/x.b=b"},
		"knows names in any encoding":    {"\xff:\xff=a \xff:\xfe\"\\=a", "", "\xff:b=b", "b=b"},
	} {
		dir := t.TempDir()
		deliver(t, dir, c.first)
		for _, entry := range strings.Fields(c.users) {
			add(t, dir, entry)
		}
		done := deliver(t, dir, c.second)
		if got := listing(t, dir); got != c.want || (done.SetAside != "") != strings.Contains(c.want, "ASIDE") {
			t.Errorf("it %s: got %q and %+v, want %q", name, got, done, c.want)
		}
	}
}

func TestNoResultOfAnEarlierRunPassesForThisOnes(t *testing.T) {
	for name, c := range map[string]struct{ first, users, tasks, second, want string }{
		"a task has failed":           {"w,a,x:x=1 w,b,y:y=1", "", "a b", "w,a,x:x=2", "OLD/y=1 x=2"},
		"all have failed":             {"w,a,d:d/ w,a,d:d/x=1", "", "a", "", "OLD/d/x=1"},
		"all copies have failed":      {"w,cam,n:cam/1/n=1", "", "cam/1 cam/2", "", "OLD/cam/1/n=1"},
		"a pattern was renamed":       {"w,a,*.png:p.png=1", "", "a", "w,a,*.svg:p.svg=2", "p.svg=2 OLD/p.png=1"},
		"a task was renamed":          {"w,a,*.png:p.png=1", "", "b", "w,b,*.png:q.png=2", "q.png=2 OLD/p.png=1"},
		"a task was removed":          {"w,a,x:x=1 w,b,y:y=1", "", "a", "w,a,x:x=2", "OLD/y=1 x=2"},
		"all are replaced":            {"w,a,*:x=1 w,b,y:y=1", "", "a b", "w,a,*:z=2 w,b,y:y=2", "y=2 z=2"},
		"the user has files there":    {"w,a,d:d/ w,a,d:d/x=1 w,a,d:d/y=1", "d/y=u d/z=u", "a", "", "d/y=u d/z=u OLD/d/x=1"},
		"it is another workflow's":    {"v,a,x:x=1", "", "a", "", "x=1"},
		"only the name is the same":   {"w,a,x:x=1", "", "b", "w,b,y:y=2", "x=1 y=2"},
		"a folder is shared with one": {"w,a,*.a:d/ w,a,*.a:d/x.a=1;v,a,*.b:d/ v,a,*.b:d/x.b=1", "", "a", "", "d/x.b=1 OLD/d/x.a=1"},
	} {
		dir := t.TempDir()
		for first := range strings.SplitSeq(c.first, ";") {
			deliver(t, dir, first)
		}
		for _, entry := range strings.Fields(c.users) {
			add(t, dir, entry)
		}
		done, err := Deliver(bytes.NewReader(archive(t, c.second)), dir, Run{"w", strings.Fields(c.tasks)})
		check(t, err)
		got := regexp.MustCompile(`verge-earlier-\w+`).ReplaceAllString(listing(t, dir), "OLD")
		if got != c.want || (done.Earlier != "") != strings.Contains(c.want, "OLD") {
			t.Errorf("when %s: got %q and %+v, want %q", name, got, done, c.want)
		}
	}
}

func TestADownloadThatIsCutShortChangesNothing(t *testing.T) {
	dir := t.TempDir()
	_, err := Deliver(bytes.NewReader(archive(t, "p:a=1 p:b=1")), dir, Run{})
	check(t, err)
	second := archive(t, "p:a=2 p:b=2222")
	if _, err := Deliver(bytes.NewReader(second[:bytes.Index(second, []byte("2222"))+1]), dir, Run{}); err == nil {
		t.Error("it succeeded")
	}
	if got := listing(t, dir); got != "a=1 b=1" {
		t.Errorf("the folder has %q", got)
	}
}

func attributesOf(t *testing.T, dir, names string) string {
	var modes []string
	for _, name := range strings.Fields(names) {
		info, err := os.Lstat(filepath.Join(dir, name))
		check(t, err)
		modes = append(modes, fmt.Sprintf("%o", info.Mode()&^fs.ModeType))
		if !info.ModTime().Equal(stamp) {
			modes = append(modes, "(touched)")
		}
	}
	return strings.Join(modes, " ")
}

// Only a user other than root is held to modes, so run this as one too.
func TestModesAndTimesArriveAndReadOnlyFoldersAreReplaced(t *testing.T) {
	dir := t.TempDir()
	t.Cleanup(func() { durable.RemoveAll(dir) })
	for _, only := range []string{"first", "second"} {
		done := deliver(t, dir, "p:d/@555 p:d/key=k@600 p:d/open=o@666 p:d/shut=s@0 p:d/suid=s@6755 p:d/sub/@500 p:d/sub/"+only+"=x p:d/empty/@2770 p:d/l>key")
		if got := attributesOf(t, dir, "d d/key d/open d/shut d/suid d/sub d/empty"); got != "555 600 666 0 755 500 770" || done.SetAside != "" {
			t.Errorf("the %s time, the modes are %s, after %+v", only, got, done)
		}
		if got := attributesOf(t, dir, "d/l") + " " + listing(t, dir+"/d/sub"); strings.Contains(got, "touched") || !strings.HasSuffix(got, " "+only+"=x") || strings.Count(got, "=") != 1 {
			t.Errorf("the %s time: %s", only, got)
		}
	}
	deliver(t, dir, "*:d/sub/more=x")
	if got := attributesOf(t, dir, "d d/sub"); got != "555 500 (touched)" {
		t.Errorf("after another output has gone into them, the folders have %s", got)
	}
	deliver(t, dir, "p:d=file")
	if got := listing(t, dir); got != "d=file" {
		t.Errorf("the folder has %q", got)
	}
}

func TestTheUsersFoldersKeepTheirModes(t *testing.T) {
	dir := t.TempDir()
	t.Cleanup(func() { durable.RemoveAll(dir) })
	add(t, dir, "locked/x=u")
	check(t, errors.Join(os.Chmod(dir+"/locked", 0o500), os.Mkdir(dir+"/private", 0o700)))
	aside := filepath.Base(deliver(t, dir, "p:private/@777 p:private/a=1 q:locked=1").SetAside)
	deliver(t, dir, "p:private/@777 p:private/b=2")
	if got := attributesOf(t, dir, "private "+aside+"/locked"); got != "700 (touched) 500 (touched)" {
		t.Errorf("they have %s", got)
	}
}

func TestNothingOutsideTheFolderChanges(t *testing.T) {
	for _, c := range []struct {
		first, users, second string
		refused              bool
	}{
		{second: "p:../outside/x=new", refused: true},
		{second: "p:OUTSIDE/x=new", refused: true},
		{second: "p:l>../outside p:l/x=new", refused: true},
		{second: "p:l>OUTSIDE p:l/@0", refused: true},
		{second: "p:l/x=new p:l>OUTSIDE", refused: true},
		{second: "p:l>OUTSIDE/x p:l=new", refused: true},
		{second: "p:.>OUTSIDE", refused: true},
		{second: "p:" + manifestName + ">OUTSIDE/x", refused: true},
		{first: "p:l>OUTSIDE", second: "q:l/@0 q:l/x=new"},
		{first: "p:l>OUTSIDE/x", second: "q:l=new"},
		{users: "l>../outside", second: "p:l/x=new"},
		{first: "p:l/ p:l/x=old", users: "l>../outside", second: "p:other=new"},
		{users: manifestName + `={"format":1,"files":{"../outside/empty":{"kind":"folder","outputs":["p"]}}}`, second: "p:a=new"},
	} {
		parent := t.TempDir()
		dir, outside := parent+"/out", parent+"/outside"
		t.Cleanup(func() { durable.RemoveAll(dir) })
		add(t, outside, "x=old")
		check(t, os.Mkdir(outside+"/empty", 0o755))
		before := attributesOf(t, outside, ". x")
		deliver(t, dir, strings.ReplaceAll(c.first, "OUTSIDE", outside))
		if c.users != "" {
			add(t, dir, c.users)
		}
		_, err := Deliver(bytes.NewReader(archive(t, strings.ReplaceAll(c.second, "OUTSIDE", outside))), dir, Run{})
		if got := listing(t, outside); got != "empty/ x=old" || attributesOf(t, outside, ". x") != before || (err != nil) != c.refused {
			t.Errorf("%+v left %q outside, with error %v", c, got, err)
		}
	}
}

func TestOnlyFilesFoldersAndLinksAreUnpacked(t *testing.T) {
	for _, kind := range []byte{tar.TypeLink, tar.TypeFifo, tar.TypeChar} {
		var data bytes.Buffer
		w := tar.NewWriter(&data)
		check(t, errors.Join(w.WriteHeader(&tar.Header{Name: "odd", Typeflag: kind, Linkname: "other"}), w.Close()))
		if _, err := Deliver(&data, t.TempDir(), Run{}); !strings.Contains(fmt.Sprint(err), `"odd" is not a plain file`) {
			t.Errorf("type %c gives %v", kind, err)
		}
	}
}
