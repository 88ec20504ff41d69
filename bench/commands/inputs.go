//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/verge-runtime/verge/bench/internal/load"
)

// repeat formats a pattern with each number below a count as its one argument.
func repeat(count int, pattern, separator string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf(pattern, i)
	}
	return strings.Join(parts, separator)
}

// fanIns holds the same workflow in each format: so many tasks, and one that reads them all.
var fanIns = []struct {
	file string
	text func(tasks int) string
}{
	{"verge.yaml", func(n int) string { return string(load.ForkJoin(n)) }},
	{"wfformat-1.5.json", func(n int) string {
		return `{"schemaVersion": "1.5", "workflow": {"specification": {"tasks": [` + repeat(n, `{"id": "t%d", "name": "t", "children": ["join"], "outputFiles": ["f%[1]d"]}`, ",\n") +
			`, {"id": "join", "inputFiles": [` + repeat(n, `"f%d"`, ",") + `]}], "files": [` + repeat(n, `{"id": "f%d", "sizeInBytes": 1000}`, ",\n") +
			`]}, "execution": {"tasks": [` + repeat(n, `{"id": "t%d", "runtimeInSeconds": 5}`, ",\n") + `]}}}`
	}},
	{"wfformat-1.2.json", func(n int) string {
		return `{"schemaVersion": "1.2", "workflow": {"jobs": [` + repeat(n, `{"name": "t_ID%d", "runtime": 5, "files": [{"name": "f%[1]d", "size": 1000, "link": "output"}]}`, ",\n") +
			`, {"name": "join", "parents": [` + repeat(n, `"t_ID%d"`, ",") + `], "files": [` + repeat(n, `{"name": "f%d", "size": 1000, "link": "input"}`, ",\n") + `]}]}}`
	}},
	{"pegasus.dax", func(n int) string {
		return `<adag version="3.6">` + repeat(n, `<job id="t%d" name="t" runtime="5"><uses name="f%[1]d" link="output" size="1000"/></job>`, "\n") +
			`<job id="join">` + repeat(n, `<uses name="f%d" link="input"/>`, "\n") + `</job></adag>`
	}},
	{"pegasus.yml", func(n int) string {
		return "pegasus: '5.0'\njobs:\n" + repeat(n, "- {id: t%d, name: t, uses: [{lfn: f%[1]d, type: output, size: 1000}]}", "\n") +
			"\n- {id: join, uses: [" + repeat(n, "{lfn: f%d, type: input}", ",") + "]}"
	}},
}

func history(rows int) string {
	var text strings.Builder
	rng := rand.New(rand.NewPCG(1, 1))
	for range rows {
		size := 1e6 * rng.ExpFloat64()
		fmt.Fprintf(&text, `{"type":"t%d","node":"n%d","input_bytes":%.0f,"runtime_s":%.3f,"usage":{"t_s":[1,2,3],"cpu_pct":[90,100,%d],"rss_mb":[10,20,30]}}`+"\n",
			rng.IntN(10), rng.IntN(5), size, (1+size/1e5)*(0.9+0.2*rng.Float64()), rng.IntN(100))
	}
	return text.String()
}

func trace(rows int) string {
	return "name\tstatus\trealtime\n" + repeat(rows, "ALIGN (sample%d)\tCOMPLETED\t7m %[1]dms", "\n")
}
