package wfformat

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/formats/internal/imported"
)

type instance struct {
	Name          string     `json:"name"`
	SchemaVersion identifier `json:"schemaVersion"`
	RuntimeSystem system     `json:"runtimeSystem"`
	WMS           system     `json:"wms"` // before 1.5
	Workflow      struct {
		Specification struct {
			Tasks []specifiedTask `json:"tasks"`
			Files []struct {
				ID    string  `json:"id"`
				Bytes float64 `json:"sizeInBytes"`
			} `json:"files"`
		} `json:"specification"`
		Execution struct {
			Tasks []executedTask `json:"tasks"`
		} `json:"execution"`
		Tasks []flatTask `json:"tasks"` // 1.3 and 1.4
		Jobs  []flatTask `json:"jobs"`  // before
	} `json:"workflow"`
}

// identifier is a string, which a file written by hand may give as a number.
type identifier string

// UnmarshalJSON implements json.Unmarshaler.
func (id *identifier) UnmarshalJSON(value []byte) error {
	if jsontext.Value(value).Kind() == '0' {
		*id = identifier(value)
		return nil
	}
	return json.Unmarshal(value, (*string)(id))
}

// The versions, by whether they keep the specification apart from the execution.
var (
	flatVersions  = []identifier{"0.2", "1.0", "1.1", "1.2", "1.3", "1.4"}
	splitVersions = []identifier{"1.5", "1.6"}
)

type system struct {
	Name string `json:"name"`
}

type command struct {
	Program string `json:"program"`
}

type specifiedTask struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Parents  []string `json:"parents"`
	Children []string `json:"children"`
	Inputs   []string `json:"inputFiles"`
	Outputs  []string `json:"outputFiles"`
}

type executedTask struct {
	ID         string   `json:"id"`
	RuntimeS   *float64 `json:"runtimeInSeconds"`
	Cores      *float64 `json:"coreCount"`
	PeakBytes  measured `json:"memoryInBytes"`
	CPUPercent measured `json:"avgCPU"`
	Machines   []string `json:"machines"`
	Command    command  `json:"command"`
}

// flatTask is a task before 1.5, with its execution.
type flatTask struct {
	ID          identifier `json:"id"`
	Name        string     `json:"name"`
	Category    string     `json:"category"`
	Parents     []string   `json:"parents"`
	Children    []string   `json:"children"`
	RuntimeS    *float64   `json:"runtimeInSeconds"`
	OldRuntimeS *float64   `json:"runtime"`
	Cores       *float64   `json:"cores"`
	Machine     string     `json:"machine"`
	Command     command    `json:"command"`
	Files       []struct {
		Name  string   `json:"name"`
		Path  string   `json:"path"`
		Link  string   `json:"link"`
		Bytes *float64 `json:"sizeInBytes"`
		// The schemas call these kilobytes, but the instances hold the numbers that 1.4 calls bytes.
		OldBytes *float64 `json:"size"`
	} `json:"files"`
}

// measured is a figure that a workflow can do without, so one that is no amount is read as 0.
type measured float64

// UnmarshalJSON implements json.Unmarshaler.
func (m *measured) UnmarshalJSON(value []byte) error {
	amount, err := strconv.ParseFloat(string(value), 64)
	if err == nil && cluster.Amounts(amount) {
		*m = measured(amount)
	}
	return nil
}

// execution is where a task ran, and what it used there.
type execution struct {
	task                 int
	node                 string
	peakBytes, meanCores float64
}

// program is "" for Nextflow, which puts a whole script there.
func (in *instance) program(c command) string {
	if strings.EqualFold(cmp.Or(in.RuntimeSystem.Name, in.WMS.Name), "nextflow") {
		return ""
	}
	return c.Program
}

// split reads 1.5 and later, which keep the specification apart from the execution.
func (in *instance) split(w *imported.Workflow) (executions []execution, err error) {
	spec := &in.Workflow.Specification
	sizes := make(map[string]*float64, len(spec.Files))
	for i := range spec.Files {
		sizes[spec.Files[i].ID] = &spec.Files[i].Bytes
	}
	w.Tasks = make([]imported.Task, len(spec.Tasks))
	for i, s := range spec.Tasks {
		uses := make([]imported.Use, 0, len(s.Inputs)+len(s.Outputs))
		for _, name := range append(s.Inputs, s.Outputs...) {
			if sizes[name] == nil {
				return nil, fmt.Errorf("task %q: file %q is not in the specification's files", cmp.Or(s.ID, s.Name), name)
			}
			uses = append(uses, imported.Use{Name: name, Bytes: sizes[name]})
		}
		w.Tasks[i] = imported.Task{
			Name: cmp.Or(s.ID, s.Name), Alias: s.Name, Type: s.Name, Parents: s.Parents, Children: s.Children,
			Inputs: uses[:len(s.Inputs)], Outputs: uses[len(s.Inputs):],
		}
	}
	index := imported.NewIndex(w.Tasks)
	if index.HasDuplicates() {
		return nil, nil // building the workflow says which
	}
	for k, e := range in.Workflow.Execution.Tasks {
		i, err := index.Find("task", e.ID)
		if err != nil {
			return nil, fmt.Errorf("/workflow/execution/tasks/%d: %w", k, err)
		}
		t := &w.Tasks[i]
		t.RuntimeS, t.Cores, t.Type = e.RuntimeS, e.Cores, cmp.Or(in.program(e.Command), t.Type)
		executions = append(executions, execution{i, append(e.Machines, "")[0], float64(e.PeakBytes), float64(e.CPUPercent) / 100})
	}
	return executions, nil
}

var pegasusID = regexp.MustCompile(`_ID\d+$`)

// flat reads the versions before 1.5, in which a task holds its own execution.
func (in *instance) flat(w *imported.Workflow) (executions []execution, err error) {
	for i, s := range append(in.Workflow.Tasks, in.Workflow.Jobs...) {
		t := imported.Task{
			Name: cmp.Or(s.Name, string(s.ID)), Alias: string(s.ID), Type: cmp.Or(in.program(s.Command), s.Category),
			RuntimeS: cmp.Or(s.RuntimeS, s.OldRuntimeS), Cores: s.Cores, Parents: s.Parents, Children: s.Children,
		}
		if t.Type == "" {
			t.Type = pegasusID.ReplaceAllString(s.Name, "")
		}
		for _, f := range s.Files {
			use := imported.Use{Name: f.Path + f.Name, Bytes: cmp.Or(f.Bytes, f.OldBytes)}
			switch strings.ToLower(f.Link) {
			case "input":
				t.Inputs = append(t.Inputs, use)
			case "output":
				t.Outputs = append(t.Outputs, use)
			default:
				return nil, fmt.Errorf("task %q: file %q: its link is %q, not input or output", s.Name, f.Name, f.Link)
			}
		}
		w.Tasks = append(w.Tasks, t)
		executions = append(executions, execution{task: i, node: s.Machine})
	}
	// Where names repeat, only ids can tell the tasks apart.
	if imported.NewIndex(w.Tasks).HasDuplicates() {
		for i := range w.Tasks {
			t := &w.Tasks[i]
			t.Name, t.Alias = cmp.Or(t.Alias, t.Name), t.Name
		}
	}
	return executions, nil
}
