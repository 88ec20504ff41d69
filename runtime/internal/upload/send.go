package upload

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/verge-runtime/verge/runtime/internal/tree"
)

// Plan returns the manifest for a gateway, with the blobs that it says it lacks.
func (l *Local) Plan(ask func(*Question) (Answer, error)) (*Manifest, error) {
	blobs, err := l.findMissing(ask)
	if err != nil {
		return nil, err
	}
	digest, err := l.digest()
	return &Manifest{Files: l.Files, Blobs: blobs, Digest: digest}, err
}

// findMissing asks about a folder's entries only if the gateway does not know the folder, so one that
// has not changed costs a line.
func (l *Local) findMissing(ask func(*Question) (Answer, error)) ([]tree.Blob, error) {
	var listings, files []tree.Blob
	level := slices.Collect(maps.Values(l.Files))
	asked, planned := map[tree.Ref]bool{}, map[tree.Hash]bool{}
	for {
		var question Question
		for _, ref := range level {
			ref.Mode, ref.ModTime = 0, 0 // they are no part of its content
			if ref.Size > 0 && !asked[ref] {
				asked[ref] = true
				question.Refs = append(question.Refs, ref)
			}
		}
		if len(question.Refs) == 0 {
			// Listings go first, as the gateway can keep what a folder holds from a sweep only once it has that.
			return append(listings, files...), nil
		}
		answer, err := ask(&question)
		if err != nil {
			return nil, err
		}
		level = nil
		for _, b := range answer.Missing {
			if planned[b.Hash] {
				continue
			}
			planned[b.Hash] = true
			entries, err := tree.Parse(l.Scan.Listings[b.Hash])
			switch {
			case err != nil:
				return nil, err
			case len(entries) > 0:
				listings = append(listings, b)
			case l.Scan.Sources[b.Hash].Root != nil:
				files = append(files, b)
			default:
				return nil, fmt.Errorf("the gateway asks for %s, which is not among the workflow's files", b.Hash)
			}
			for _, e := range entries {
				level = append(level, e.Ref)
			}
		}
	}
}

// WriteBlobs writes the content of the blobs that Plan has given, end to end.
func (l *Local) WriteBlobs(w io.Writer, blobs []tree.Blob) (err error) {
	for _, b := range blobs {
		listing, isListing := l.Scan.Listings[b.Hash]
		if isListing {
			_, err = w.Write(listing)
		} else {
			err = writeFile(w, l.Scan.Sources[b.Hash], b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeFile sends a file that has only grown, as a log does, as it was when it was read.
func writeFile(w io.Writer, source tree.Source, want tree.Blob) error {
	changed := fmt.Errorf("%s %w", filepath.Join(source.Root.Name(), source.Name), ErrChanged)
	f, err := source.Open()
	if errors.Is(err, fs.ErrNotExist) {
		return changed
	}
	if err != nil {
		return err
	}
	defer f.Close()
	got, err := tree.Sum(io.TeeReader(io.LimitReader(f, want.Size), w))
	if err == nil && got != want {
		return changed
	}
	return err
}
