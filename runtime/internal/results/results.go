// Package results gives a workflow's final outputs their places in one folder, and writes that as an archive.
package results

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/outdir"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Result is a final output, or one of a pattern's matches.
type Result struct {
	tree.Entry
	// Label names the output that it is part of, alike in every run of a workflow.
	Label string
}

// Arrange places the final outputs that have content in files. A pattern's matches go among the
// other results or, if any would lie on or in one of those, in a folder named after their task.
func Arrange(l tree.Lister, spec *workflow.Workflow, files []tree.Ref) (results []Result, err error) {
	final := spec.FinalOutputs()
	names := spec.Names(final, nil)
	folder := tree.NewMerger(l)
	for _, patterns := range [...]bool{false, true} {
		for k, i := range final {
			f := &spec.Files[i]
			if files[i].IsZero() || f.Pattern != patterns {
				continue
			}
			producer := &spec.Tasks[f.Producer]
			label := strings.Join([]string{spec.Name, cmp.Or(producer.Group, producer.Name), cmp.Or(f.Written, f.Name)}, "\t")
			entries := []tree.Entry{{Name: names[k], Ref: files[i]}}
			if f.Pattern {
				entries, err = placeMatches(l, folder, files[i], f.Folder(names[k]), workflow.FolderName(producer.Name))
			} else {
				err = folder.Add(entries[0])
			}
			if err != nil {
				return nil, err
			}
			if len(entries) == 0 && files[i].Size > 0 { // its listing is damaged, so the pattern stands for its matches
				entries = []tree.Entry{{Name: names[k], Ref: files[i]}}
			}
			for _, e := range entries {
				results = append(results, Result{e, label})
			}
		}
	}
	return results, nil
}

func placeMatches(l tree.Lister, folder *tree.Merger, matches tree.Ref, at, aside string) ([]tree.Entry, error) {
	for {
		err := folder.Add(tree.Entry{Name: at, Ref: matches})
		if err == nil {
			break
		}
		if _, clashes := errors.AsType[tree.Clash](err); !clashes {
			return nil, err
		}
		at, aside = aside, aside+"~"
	}
	entries, err := l.List(matches)
	for i := range entries {
		entries[i].Name = path.Join(at, entries[i].Name)
	}
	return entries, err
}

// Entries drops the labels.
func Entries(results []Result) (entries []tree.Entry) {
	for _, r := range results {
		entries = append(entries, r.Entry)
	}
	return entries
}

// Pack writes a tar archive, without the entries that Damaged has found. Any other damage is an error.
func Pack(out io.Writer, blobs *blob.Store, results []Result, damaged []tree.Entry) error {
	isLeftOut := map[tree.Entry]bool{}
	for _, e := range damaged {
		isLeftOut[e] = true
	}
	archive := tar.NewWriter(out)
	for _, r := range results {
		err := tree.Walk(blobs, r.Entry, func(e tree.Entry) error {
			if isLeftOut[e] {
				return fs.SkipDir
			}
			if err := archive.WriteHeader(headerOf(e, r.Label)); err != nil || e.Ref.Kind != tree.File {
				return err
			}
			return blobs.WriteTo(archive, e.Ref.Blob)
		})
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

var typeFlags = map[tree.Kind]byte{tree.File: tar.TypeReg, tree.Folder: tar.TypeDir, tree.Link: tar.TypeSymlink}

func headerOf(e tree.Entry, label string) *tar.Header {
	header := &tar.Header{
		Typeflag: typeFlags[e.Ref.Kind], Name: e.Name, Linkname: e.Ref.Target, Mode: int64(e.Ref.Mode), ModTime: time.Now(),
		Format: tar.FormatPAX, PAXRecords: map[string]string{outdir.LabelRecord: label},
	}
	if e.Ref.ModTime != 0 {
		header.ModTime = time.Unix(0, e.Ref.ModTime)
	}
	if e.Ref.Kind == tree.File {
		header.Size = e.Ref.Size
	}
	return header
}
