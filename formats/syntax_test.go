package formats_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/formats"
)

// syntaxSamples returns workflows and clusters in several styles, as lines.
func syntaxSamples(t *testing.T) map[string][]string {
	samples := map[string][]string{}
	for _, path := range []string{
		"testdata/block.yaml", "../examples/cameras/cameras.yaml", "../examples/cameras/nightly.yaml",
		"../examples/cameras/cluster.yaml", "../examples/wordfreq/workflow.yaml", "../examples/site.yaml",
	} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		samples[path] = strings.Split(string(text), "\n")
	}
	block := strings.Join(samples["testdata/block.yaml"], "\n")
	head, tasks, _ := strings.Cut(block, "tasks:\n")
	flush := regexp.MustCompile(`(?m)^  `).ReplaceAllString(tasks, "")
	samples["lists level with their keys"] = strings.Split(head+"tasks:\n"+flush, "\n")
	samples["CRLF"] = strings.Split(strings.ReplaceAll(block, "\n", "\r\n"), "\n")
	samples["one task"] = []string{"tasks:", "  - name: a", "    run: make"}
	return samples
}

// meaningOf reads a workflow or a cluster. Spaces within a script are its author's own affair, and are left out.
func meaningOf(lines []string) (any, error) {
	text := strings.Join(lines, "\n")
	if strings.Contains(text, "idle_watts") {
		return formats.ParseCluster("f", []byte(text))
	}
	all, err := formats.ParseWorkflows("f", []byte(text))
	for _, w := range all {
		for i := range w.Tasks {
			w.Tasks[i].Run = scriptIndent.ReplaceAllString(w.Tasks[i].Run, "")
		}
	}
	return all, err
}

var scriptIndent = regexp.MustCompile(`(?m)^[ \t]+`)

// slip is a mistake in typing a line, and a pattern for what the error must say of it.
type slip struct {
	pattern, replacement, says string
}

var slips = []slip{
	{`^`, " ", "indentation"},
	{`^ `, "", "indentation"},
	{`^ +`, "\t", "tab .* indentation"},
	{`^( +)`, "$1\t", "tab .* indentation"},
	{`^([ -]*\w+):`, "$1", "colon is missing|unknown key|expected keys and values"},
	{`^([ -]*\w+): (\w+\s*)$`, "$1:$2", "space is missing|expected keys and values"},
	{`^( *)- (name)`, "$1-$2", "space is missing"},
	{`(: "[^"]*)"([^"]*)$`, "$1$2", "quote is not closed"},
	{`(: '[^']*)'(\s*)$`, "$1$2", "quote is not closed"},
	{`(: [\[{].*)[\]}](\s*)$`, "$1$2", "not closed"},
}

// checkSlip holds that a slip either leaves the meaning as it was, or is reported at its line.
func checkSlip(t *testing.T, name string, lines []string, meaning any, at int, s slip) {
	t.Helper()
	typed := slices.Clone(lines)
	typed[at] = regexp.MustCompile(s.pattern).ReplaceAllString(lines[at], s.replacement)
	if typed[at] == lines[at] || strings.TrimSpace(lines[at]) == "" {
		return
	}
	got, err := meaningOf(typed)
	if err == nil {
		if !reflect.DeepEqual(got, meaning) {
			t.Errorf("%s:%d: %q silently changes the meaning", name, at+1, typed[at])
		}
		return
	}
	want := fmt.Sprintf(`^f(:|: line )%d\b.*(%s)|^f:%d: .*indentation of this line and the one above`, at+1, s.says, at+2)
	if !regexp.MustCompile(want).MatchString(err.Error()) {
		t.Errorf("%s:%d: %q gives %v", name, at+1, typed[at], err)
	}
}

func TestASlipIsReportedAtItsLine(t *testing.T) {
	for name, lines := range syntaxSamples(t) {
		meaning, err := meaningOf(lines)
		if err != nil {
			t.Fatal(name, err)
		}
		for at := range lines {
			for _, s := range slips {
				checkSlip(t, name, lines, meaning, at, s)
			}
		}
	}
}

func TestASlipInALongFileIsReportedAtItsLine(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	bodies := []string{
		"run: make all",
		"run: |\n  make\n  make test\nenv: *shared",
		"run: \"true\"\nenv:\n  A: b\n  C: d",
		"outputs:\n  - x\n  - y\ncores: 2",
		"where: {labels: {camera: \"yes\"}}",
	}
	text := "env: &shared {A: b}\ntasks:\n"
	for i := range 150 {
		body := strings.ReplaceAll(bodies[random.IntN(len(bodies))], "\n", "\n    ")
		text += fmt.Sprintf("  - name: t%d\n    %s\n", i, body)
	}
	lines := strings.Split(text, "\n")
	meaning, err := meaningOf(lines)
	if err != nil {
		t.Fatal(err)
	}
	for range 80 {
		checkSlip(t, "long", lines, meaning, random.IntN(len(lines)), slips[random.IntN(len(slips))])
	}
}

func TestSyntaxErrorsGiveTheRemedy(t *testing.T) {
	for lines, want := range map[string]string{
		"run: echo done: yes":                  "line 3: YAML takes the colon in the value",
		`run: "./my tool" --fast`:              "line 3: the value goes on after its closing quote",
		`run: "grep '\d' f"`:                   "line 3: between double quotes a backslash",
		"run: &>log make":                      "line 3: a value that begins with & must be in quotes",
		"run: make\ntype: *x":                  "line 4: unknown anchor 'x'",
		"outputs: [*.png]":                     "must be in quotes",
		"run: [ -f x ] && make":                "must be in quotes",
		"run: |\n  make\nmake test":            "line 5: a colon is missing after the key; or, if the line belongs to the text above it, its indentation",
		"run: make\n  cores: 2":                "line 4: the indentation is wrong: it is 6, and would fit as 4",
		"run: a\n cores: 2\ntype: b\n each: c": "line 4: the indentation is wrong",
		"run:\u00a0make\ncores: 2":             "line 3: it has a no-break space",
		"cores: 2\nrun: echo caf\xe9 noir":     "line 4: invalid trailing UTF-8 octet",
	} {
		_, err := formats.ParseWorkflows("f", []byte(taskWith(lines)))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q\n got %v\nwant %s", lines, err, want)
		}
	}
}
