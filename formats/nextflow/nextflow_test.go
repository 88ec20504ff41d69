package nextflow_test

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats/nextflow"
)

// read gives each row as "type seconds".
func read(text string) (string, error) {
	var rows []string
	err := nextflow.Read("f", bufio.NewReader(strings.NewReader(text)), func(row *workflow.HistoryRow) bool {
		rows = append(rows, fmt.Sprint(row.Type, " ", row.RuntimeS))
		return true
	})
	return strings.Join(rows, "; "), err
}

func TestTracesAsNextflowAndSpreadsheetsWriteThem(t *testing.T) {
	for _, text := range []string{
		"A title\r\n\r\nName;Realtime\r\n\"A:b\u00a0(x;y)\";68500\r\n;\r\nc; 219 \r\n",
		"name\trealtime\ttag\nA:b\t68500\t\"my\" sample\nc\t219\t5\" disk\n",
		"name,tag,realtime\nA:b,\"two\nlines, \"\"quoted\"\"\",68500\nc,,219",
		"name\texit\trealtime\nA:b\t0\t68500\nd\t137\t5\nd\t-\t5\nc\t0\t219",
		"name\tscript\trealtime\nA:b\t\n  echo \"a\n\n  b\"\n  \t68500\n\nc\ttrue\t219",
		"name\trealtime\tscript\nA:b\t68500\t\n  echo \"a\"\n  \nc\t219\t\n  true\n",
		"name\ttag\trealtime\nA:b\t\"a\t68500\nc\tb\"\t219",
		"name,status,realtime,script\nA:b,COMPLETED,68500,cut -f1,2\ncut -f1,2,3,4 x\nc,COMPLETED,219",
		"realtime,process,name\n68500,A:b,z\nrealtime,process,name\n219,c,z",
		"name\tscript\trealtime\nA:b\t\n\techo\t5\n\t\t68500\nc\t\n\tcut\t7\n\t\t219\n",
		"name\trealtime\tscript\nA:b\t68500\t\n  fake\t5\tx\n  \nc\t219\ttrue\n\n",
		"script\tname\trealtime\n\n  echo\n  \tA:b\t1m 8.5s\n\"$bin\" -x\tc\t219ms\n",
		"name,realtime,script\nA:b,68500,\"\ncat <<E\nfake,5,x\nE\n\"\n\"c (x, y)\",219,\"echo \"\"a\"\"\"\n",
		"name\tstatus\trealtime\tscript\nA:b\tCOMPLETED\t68500\t\n  a\n  \nname\tstatus\trealtime\tscript\nc\tCACHED\t219\t-\n",
		"name\tscript\trealtime\tenv\nA:b\t\n  a\tb\n  \t68500\tX=1\nY=\t2\n\nc\ttrue\t219\t-\n",
	} {
		if got, err := read(text); got != "A:b 68.5; c 0.219" || err != nil {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

func TestBadTracesNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"name;realtime\na;1,5s":                                                         `:2: realtime: "1,5s" is ambiguous`,
		"name,realtime\na (x, y),1s":                                                    ":2: the row has 3 cells",
		"name,realtime,rss\na,5m 3s,1\na,5":                                             ":3: the row has 2 cells and the header has 3; it may be cut short",
		"name,tag,realtime\na,\"x\nb,y,1s":                                              ":2: the row has 2 cells",
		"name,realtime\ncaf\xe9,1s":                                                     ":2: a name is not UTF-8",
		"name\trealtime\tscript\na\t1\t\ncat <<E\nb\t2\tx\nE\n":                         ":3: the script or env that begins on line 2 could end here or go on",
		"name\trealtime\tscript\na\t1\tcat <<E\nb\t2\tx\nE\n":                           ":3: a script or an env begins within this line",
		"name\tstatus\trealtime\tscript\na\tCACHED\t1\t\ncat <<E\nb\tCACHED\t2\tx\nE\n": ":4: this could be a row, or part of the script or env that begins on line 2",
		"name\tscript\trealtime\na\t\n  echo\n":                                         ":2: the row has no [realtime] after its script; it may be cut short",
		"name\tscript\trealtime\na\t\n  echo\nb\t\n  echo\n  \t5\n":                     ":4: this could be a damaged row",
		"name,status,realtime,script\na,CACHED,1,true\nb (x, y),CACHED,2,true\n":        ":3: this could be a damaged row",
		"name\tscript\trealtime\tenv\na\tcut\t1\t2\t-\n":                                ":2: more than one part of this line could be [realtime]",
		"name\trealtime\tscript\na\t1\t\"x\nb\t2\ty\"\n":                                ":2: the quoted script could be one cell, or hold further rows",
		"name\tscript\trealtime\na\t\n  x\n  \t1\nodd name\t\n  y\n  \t2\n":             `:5: a row must begin with a value for each of [name] and then its script, but this begins with ["odd name"]`,
		"script\tname\trealtime\n\n  x\n  \todd name\t1\n\n  y\n  \tb\t2\n":             ":4: this could be a damaged row",
		"name\trealtime\tscript\na\tsoon\ttrue\n":                                       ":2: a row must begin with a value for each of [name realtime]",
	} {
		if _, err := read(text); err == nil || !strings.HasPrefix(err.Error(), "f"+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
