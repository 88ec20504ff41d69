package results

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

func TestMatchesGoAmongOtherResultsUnlessTheyClash(t *testing.T) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	all, err := formats.ParseWorkflows("w", []byte(`name: w
tasks:
  - {name: first, run: x, outputs: [a.png, logs/1]}
  - {name: clashes, run: x, outputs: [b, "*.png"]}
  - {name: fits, run: x, outputs: ["logs/*"]}
  - {name: failed, run: x, outputs: [absent]}`))
	check(err)
	spec, err := all[0].Expand(nil, workflow.MaxTasks)
	check(err)

	blobs, err := blob.Open(blob.Config{Dir: t.TempDir(), Volatile: true})
	check(err)
	hold := blobs.Hold()
	content, err := hold.Put(strings.NewReader("text"))
	check(err)
	file := tree.Ref{Kind: tree.File, Mode: 0o600, ModTime: 1_000_000_007, Blob: content}
	matches := func(entries ...tree.Entry) tree.Ref {
		folder := tree.NewMerger(blobs)
		for _, e := range entries {
			check(folder.Add(e))
		}
		ref, err := folder.Folder(hold.PutListing)
		check(err)
		return ref
	}
	link := tree.Ref{Kind: tree.Link, Target: "1"}
	results, err := Arrange(blobs, spec, []tree.Ref{file, file, file, matches(tree.Entry{Name: "a.png", Ref: file}), matches(tree.Entry{Name: "logs/2", Ref: link}), {}})
	check(err)
	var packed bytes.Buffer
	check(Pack(&packed, blobs, results, nil))

	var got []string
	for archive := tar.NewReader(&packed); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		text, err := io.ReadAll(archive)
		check(err)
		if h.Typeflag == tar.TypeReg && (h.Mode != 0o600 || h.ModTime.UnixNano() != file.ModTime) {
			t.Errorf("%s has mode %o and time %v", h.Name, h.Mode, h.ModTime)
		}
		got = append(got, h.Name+":"+string(text)+h.Linkname)
	}
	if want := []string{"a.png:text", "logs/1:text", "b:text", "clashes/a.png:text", "logs:", "logs/2:1"}; !slices.Equal(got, want) {
		t.Errorf("the archive holds %q", got)
	}
}
