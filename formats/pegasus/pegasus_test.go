package pegasus_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats/internal/yamlnode"
	"github.com/verge-runtime/verge/formats/pegasus"
)

func read(text string) (w *workflow.Workflow, err error) {
	if pegasus.IsXML([]byte(text)) {
		return pegasus.ReadDAX("f", "w", []byte(text))
	}
	err = yamlnode.Documents("f", []byte(text), func(doc yamlnode.Value) error {
		w, err = pegasus.ReadYAML("f", "w", doc)
		return err
	})
	return w, err
}

// outline gives each task as "type runtime cores mebibytes parents", or else the error.
func outline(text string) string {
	w, err := read(text)
	if err != nil {
		return err.Error()
	}
	var tasks []string
	for _, t := range w.Tasks {
		tasks = append(tasks, fmt.Sprintf("%s %g %d %g %v", t.Type, t.RuntimeS, t.Cores, t.MemoryBytes/(1<<20), t.Parents))
	}
	return strings.Join(tasks, "; ")
}

func TestProfilesSayWhatAJobNeeds(t *testing.T) {
	for profiles, want := range map[string]string{
		`pegasus: {runtime: 2m, cores: 3, memory: 512}`:           "p 120 3 512 []",
		`condor: {request_cpus: 2, request_memory: 1GiB}`:         "p 10 2 1024 []",
		`pegasus: {cores: 3}, condor: {request_cpus: 2}`:          "p 10 3 0 []",
		`condor: {request_cpus: 2}, pegasus: {cores: 3}`:          "p 10 3 0 []",
		`condor: {request_memory: "ifThenElse(Retried, 20, 10)"}`: "p 10 1 0 []",
		`pegasus: {runtime: -4}`:                                  "p 0 1 0 []",
		`pegasus: {cores: many}`:                                  `f:2: cores: job "a": profile cores: "many" is not a number`,
	} {
		got := outline("pegasus: '5.0'\njobs: [{id: a, name: p, profiles: {" + profiles + "}}]")
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", profiles, got, want)
		}
	}
}

func TestATransformationsProfilesOverrideItsJobs(t *testing.T) {
	for _, text := range []string{
		"<?xml version='1.0' encoding='ISO-8859-1'?><adag version='3.6'><job id='a' name='caf\xe9' runtime='1'/><job id='b' name='caf\xe9' namespace='other' runtime='1'/>" +
			"<executable name='caf\xe9' version='2'><profile namespace='pegasus' key='runtime'>300</profile><profile namespace='pegasus' key='cores'>4</profile></executable></adag>",
		`pegasus: "5.0"
jobs: [{id: a, name: café, profiles: {pegasus: {runtime: 1}}}, {id: b, name: café, namespace: other, profiles: {pegasus: {runtime: 1}}}]
transformationCatalog: {transformations: [{name: café, version: "2", profiles: {pegasus: {runtime: 300, cores: 4}}}]}`,
	} {
		if got := outline(text); got != "café 300 4 0 []; café 1 1 0 []" {
			t.Errorf("%s\ngot %s", text, got)
		}
	}
}

func TestFilesOrderJobsFromDAX3On(t *testing.T) {
	const jobs = `<job id="a" name="p"><uses file="x" link="output"/></job><job id="b" name="q"><uses file="x" link="input"/></job>`
	for text, want := range map[string]string{
		`<adag version="2.1">` + jobs + `</adag>`:                                         "p 10 1 0 []; q 10 1 0 []",
		`<adag version="2.1">` + jobs + `<child ref="b"><parent ref="a"/></child></adag>`: "p 10 1 0 []; q 10 1 0 [0]",
		`<adag version="3.6">` + jobs + `</adag>`:                                         "p 10 1 0 []; q 10 1 0 [0]",
		`<adag version="4.0">` + jobs + `</adag>`:                                         `f:1: its version is "4.0"; Verge reads DAX 2 and 3`,
		"<adag>" + jobs + "\n" + `<child ref="b"><parent ref="z"/></child></adag>`:        `f:2: a dependency names "z", which is the id of no job`,
	} {
		if got := outline(text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}
