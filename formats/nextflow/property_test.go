package nextflow_test

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// trace is a made-up trace, and what it must read as.
type trace struct {
	*rand.Rand
	separator string
	header    []string
	rows      [][]string
	want      []string
}

func (tr *trace) pick(from ...string) string { return from[tr.IntN(len(from))] }

// newTrace has the required columns, a script or an env, and any others, in any order.
func newTrace(seed uint64, script func(*trace) string) *trace {
	tr := &trace{Rand: rand.New(rand.NewPCG(seed, 1))}
	tr.separator = tr.pick("\t", "\t", ",", ";")
	tr.header = append([]string{"name", "realtime"}, strings.Fields(tr.pick("script", "script", "env", "script env"))...)
	for _, column := range []string{"status", "hash", "task_id", "exit", "workdir", "%cpu"} {
		if tr.IntN(2) == 0 {
			tr.header = append(tr.header, column)
		}
	}
	tr.Shuffle(len(tr.header), func(i, j int) { tr.header[i], tr.header[j] = tr.header[j], tr.header[i] })
	for i := range 1 + tr.IntN(5) {
		process, seconds := fmt.Sprint("NF:STEP", i), 1+tr.IntN(59)
		failed := tr.IntN(5) == 0 && (slices.Contains(tr.header, "status") || slices.Contains(tr.header, "exit"))
		env := tr.pick("-", "A=1\n", "A=\"x\"\nLIST=a,b;c\td\n")
		tr.rows = append(tr.rows, tr.row(process, seconds, failed, script(tr), env))
		if !failed {
			tr.want = append(tr.want, fmt.Sprint(process, " ", seconds))
		}
	}
	return tr
}

func (tr *trace) row(process string, seconds int, failed bool, script, env string) (cells []string) {
	values := map[string]string{
		"name": process + tr.pick("", " (1)", ` (5" disk)`), "realtime": fmt.Sprint(seconds, tr.pick("s", "000")), "script": script, "env": env,
		"status": "COMPLETED", "exit": "0", "hash": "ab/12cd34", "task_id": "7", "workdir": "/work/ab/12", "%cpu": "99.5%",
	}
	if failed {
		values["status"], values["exit"] = "FAILED", "1"
	}
	for _, column := range tr.header {
		cells = append(cells, values[column])
	}
	return cells
}

func (tr *trace) command() string {
	return tr.pick("cut -f1,2,3 in.tsv", "printf 'a\tb\tc\\n'", `echo "a, b"; echo 'it"s'`, `"$tool" --in x`, "sort -t'\t' -k 5", "true")
}

// usualScript is as people write one: a line, or an indented block.
func usualScript(tr *trace) string {
	if tr.IntN(4) == 0 {
		return tr.command()
	}
	script := "\n"
	for range 1 + tr.IntN(4) {
		script += tr.pick("    ", "    ", "\t", "\n    ") + tr.command() + "\n"
	}
	return script + "    "
}

// tableScript holds a table whose lines are like the trace's own rows, or like parts of them.
func tableScript(tr *trace) string {
	script := "\n    cat <<END\n"
	for range tr.IntN(4) {
		cells := tr.row("fake", 999, false, "x", "y")
		if tr.IntN(2) == 0 {
			from := tr.IntN(len(cells))
			cells = cells[from : from+1+tr.IntN(len(cells)-from)]
		}
		script += tr.pick("", "", "    ") + strings.Join(cells, tr.separator) + "\n"
	}
	return script + "END" + tr.pick("\n    ", "\n    ", "\n", "")
}

// asNextflowWrites quotes nothing.
func (tr *trace) asNextflowWrites() string {
	text := strings.Join(tr.header, tr.separator) + "\n"
	for _, row := range tr.rows {
		text += strings.Join(row, tr.separator) + "\n"
	}
	return text
}

func (tr *trace) asCSV(t *testing.T) string {
	var text strings.Builder
	w := csv.NewWriter(&text)
	w.Comma = rune(tr.separator[0])
	if err := w.WriteAll(append([][]string{tr.header}, tr.rows...)); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// hasTextsApart reports whether other columns lie between script and env. A row then has so
// few cells in one place that even a usual script may hold their like.
func (tr *trace) hasTextsApart() bool {
	script, env := slices.Index(tr.header, "script"), slices.Index(tr.header, "env")
	return script >= 0 && env >= 0 && max(script, env)-min(script, env) > 1
}

const seeds = 2000

func TestUsualScriptsAreReadInAnyColumn(t *testing.T) {
	for seed := range uint64(seeds) {
		tr := newTrace(seed, usualScript)
		raw := tr.asNextflowWrites()
		for _, text := range []string{raw, strings.ReplaceAll(raw, "\n", "\r\n"), tr.asCSV(t)} {
			got, err := read(text)
			if err != nil && tr.hasTextsApart() {
				continue
			}
			if got != strings.Join(tr.want, "; ") || err != nil {
				t.Errorf("seed %d: %q\ngot %s (%v), want %q", seed, text, got, err, tr.want)
			}
		}
	}
}

func TestAScriptThatHoldsRowsIsNeverMisread(t *testing.T) {
	namesTheLine := regexp.MustCompile(`^f:\d+: `)
	for seed := range uint64(seeds) {
		tr := newTrace(seed, tableScript)
		text, want := tr.asNextflowWrites(), strings.Join(tr.want, "; ")
		got, err := read(text)
		if err == nil && got != want || err != nil && !namesTheLine.MatchString(err.Error()) {
			t.Errorf("seed %d: %q\ngot %s (%v), want %s", seed, text, got, err, want)
		}
		if got, err := read(tr.asCSV(t)); got != want || err != nil {
			t.Errorf("seed %d, quoted: %q\ngot %s (%v), want %s", seed, tr.asCSV(t), got, err, want)
		}
	}
}
