package formats_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
)

func readHistory(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "h")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var rows []string
	for row, err := range formats.ReadHistories(path) {
		if err != nil {
			return strings.TrimPrefix(err.Error(), path)
		}
		rows = append(rows, fmt.Sprint(row.Type, " ", row.InputBytes, row.RuntimeS))
	}
	return strings.Join(rows, "; ")
}

func TestHistoriesAsPeopleSaveThem(t *testing.T) {
	const want = "A:b 0 68.5; c 0 0.219"
	for _, text := range []string{
		`{"type":"A:b","runtime_s":68.5,"other":[1]}` + "\n\n" + `{"type":"c","node":null,"runtime_s":0.219}`,
		"\ufeff" + `{"type":"A:b","runtime_s":68.5}` + "\r\n" + `{"type":"c","runtime_s":0.219}` + "\r\n",
		"name\tstatus\trealtime\trchar\nA:b (x (1))\tCOMPLETED\t1m 8.5s\t3 MB\nd\tFAILED\t2s\t-\nd\tABORTED\t-\t-\nc\tCACHED\t219ms\t1 KB\n",
		`{"workflow":"w","type":"A:b","runtime_s":68.5,"node_cores":4.0}` + "\n" + `{"type":"c","runtime_s":0.219}`,
	} {
		if got := readHistory(t, text); got != want {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func TestInputBytesDefaultToTheSumOfTheSizes(t *testing.T) {
	got := readHistory(t, `{"type":"a","input_sizes":[3,4],"runtime_s":1}`+"\n"+`{"type":"b","input_bytes":9,"input_sizes":[3,4],"runtime_s":1}`)
	if got != "a 7 1; b 9 1" {
		t.Errorf("got %s", got)
	}
}

func TestBadHistoriesNameThePlaceAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     ": it holds no task",
		"\n" + `{"type":"a"}`:                  ":2: a row needs type and runtime_s",
		`{"type":"a","runtime_s":-1}`:          ":1: runtime_s: -1 is not from 0",
		`{"type":"a","runtime_s":"1"}`:         ":1: runtime_s: the value is of the wrong type",
		`{"type":"a","runtime_s":1`:            ":1: invalid JSON",
		`[{"type":"a","runtime_s":1}]`:         ":1: a history has one object on each line",
		`{"type":"a","submitted":"yesterday"}`: ":1: submitted: write it with its time zone",
		"name,duration\na,1s":                  ": it is neither JSON nor a Nextflow trace",

		`{"type":"a","runtime_s":1,"input_sizes":[5,-1]}`:       ":1: input_sizes: each must be from 0",
		`{"type":"a","runtime_s":1,"usage":{"t_s":[1],"x":[]}}`: ":1: usage: t_s has 1 values and x has 0",
	} {
		if got := readHistory(t, text); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzHistories(f *testing.F) {
	f.Add(`{"type":"a","node":"n","submitted":"2027-01-02T05:00:00Z","input_bytes":4e7,"runtime_s":1,"usage":{"t_s":[1,2],"cpu_pct":[3,4]}}`)
	f.Add("name\tstatus\tsubmit\trealtime\nA:b (x)\tCOMPLETED\t1700000000000\t1m 8.5s\n")
	f.Add(read(f, instance))
	f.Add(read(f, older))
	path := filepath.Join(f.TempDir(), "h")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		for row, err := range formats.ReadHistories(path) {
			if err != nil && !strings.HasPrefix(err.Error(), path+":") || err == nil && (row.Type == "" || row.Validate() != nil) {
				t.Errorf("%+v, %v", row, err)
			}
		}
	})
}

func TestTracesAndExecutionsGiveWhatATaskUsed(t *testing.T) {
	const execution = `{"name": "w", "schemaVersion": "1.5", "workflow": {"specification": {"tasks": [{"id": "a", "name": "a"}]},
		"execution": {"tasks": [{"id": "a", "runtimeInSeconds": 1, %s}]}}}`
	for text, want := range map[string]workflow.Usage{
		"name,realtime,peak_rss,%cpu\na,1s,2 MB,250.0%\n":               {"peak_rss_mb": {2.097152}, "cpu_pct": {250}},
		"name,realtime,peak_rss,%cpu\na,1000,3000000,-\n":               {"peak_rss_mb": {3}},
		"name,realtime,peak_rss,%cpu\na,1s,lots,-\n":                    nil,
		fmt.Sprintf(execution, `"memoryInBytes": 4e6, "avgCPU": 50`):    {"peak_rss_mb": {4}, "cpu_pct": {50}},
		fmt.Sprintf(execution, `"memoryInBytes": "lots", "avgCPU": -1`): nil,
	} {
		path := filepath.Join(t.TempDir(), "history")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var got []workflow.Usage
		for row, err := range formats.ReadHistories(path) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, row.Usage)
		}
		if !reflect.DeepEqual(got, []workflow.Usage{want}) {
			t.Errorf("%s gives %v", text, got)
		}
	}
}
