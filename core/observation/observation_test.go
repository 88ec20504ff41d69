package observation_test

import (
	"encoding/binary"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/observation"
)

var update = flag.Bool("update", false, "rewrite docs/observation.md")

func TestLayoutIsWhatGuestsRead(t *testing.T) {
	o := observation.New(2)
	o.SetSeed(9)
	o.Task().Cores, o.Node(1).Cloud = 3, 1
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(o.Bytes()[4*i:]) }
	got := [...]uint32{word(0), word(1), word(2), word(3), word(5), word(4 + observation.TaskColumns + observation.NodeColumns + 1)}
	want := [...]uint32{observation.Version, uint32(observation.TaskColumns), uint32(observation.NodeColumns), 9, math.Float32bits(3), math.Float32bits(1)}
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAGuestReadsALaterHostsWiderRows(t *testing.T) {
	const extra = 3
	taskColumns, nodeColumns := observation.TaskColumns+extra, observation.NodeColumns+extra
	words := make([]float32, 4+taskColumns+2*nodeColumns)
	words[1], words[2] = math.Float32frombits(uint32(taskColumns)), math.Float32frombits(uint32(nodeColumns))
	words[4+taskColumns+nodeColumns] = 1
	if o := observation.View(words, 2); o.Eligible(0) || !o.Eligible(1) {
		t.Error("the rows are not read at the header's widths")
	}
}

// The page's tables are made from columns.go, so a column that moves shows in its diff.
func TestDocsListTheColumns(t *testing.T) {
	const page, marker = "../../docs/observation.md", "<!-- Generated: go test ./core/observation -update -->\n"
	file, err := parser.ParseFile(token.NewFileSet(), "columns.go", nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	old, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(old), marker)
	text, wordStart := introduction+marker, regexp.MustCompile(`([a-z])([A-Z])`)
	for _, decl := range file.Decls {
		row := decl.(*ast.GenDecl).Specs[0].(*ast.TypeSpec)
		text += fmt.Sprintf("\n## %s columns\n\n| # | Column | Meaning |\n|---|---|---|\n", row.Name)
		for i, field := range row.Type.(*ast.StructType).Fields.List {
			name := strings.ToLower(wordStart.ReplaceAllString(field.Names[0].Name, "${1}_$2"))
			text += fmt.Sprintf("| %d | `%s` | %s |\n", i, name, strings.TrimSpace(field.Comment.Text()))
		}
	}
	if *update {
		err = os.WriteFile(page, []byte(text), 0o644)
	} else if text != string(old) {
		t.Error("docs/observation.md is out of date; run this test with -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}
