package control_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
)

var update = flag.Bool("update", false, "rewrite the effects in testdata/*.txt; read the difference before you commit it")

// TestTranscripts plays each file of testdata. A line is a comment, or a command of commands_test.go.
// The indented lines after a command are the effects that must follow from it, each with its time in seconds.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no transcripts: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := []byte(play(t, string(want)))
			if *update {
				if err := os.WriteFile(path, got, 0o644); err != nil {
					t.Fatal(err)
				}
				return
			}
			difference := diff.Diff(path, want, "what happened", got)
			if difference != nil {
				t.Errorf("%s", difference)
			}
		})
	}
}

// play returns a transcript with the effects that its commands now have.
func play(t *testing.T, transcript string) string {
	s := newSite(t)
	for line := range strings.Lines(transcript) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		s.out.WriteString(line)
		words := strings.Fields(line)
		if len(words) > 0 && words[0] != "#" {
			s.do(words[0], words[1:])
		}
	}
	return s.out.String()
}
