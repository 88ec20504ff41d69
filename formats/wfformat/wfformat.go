// Package wfformat reads WfCommons workflow instances, versions 1.5 and 1.6. An
// instance's commands are never read, so they can never be run.
package wfformat

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/core/workflow"
)

type instance struct {
	Name          string `json:"name"`
	SchemaVersion string `json:"schemaVersion"`
	RuntimeSystem struct {
		Name string `json:"name"`
	} `json:"runtimeSystem"`
	Workflow struct {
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
	} `json:"workflow"`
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
	ID       string   `json:"id"`
	RuntimeS *float64 `json:"runtimeInSeconds"`
	Cores    *float64 `json:"coreCount"`
	Machines []string `json:"machines"`
	Command  struct {
		Program string `json:"program"`
	} `json:"command"`
}

// Detect reports whether text is a JSON object with a key that only WfFormat has.
func Detect(text []byte) bool {
	d := jsontext.NewDecoder(bytes.NewBuffer(text))
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return false
	}
	for d.PeekKind() == '"' {
		key, err := d.ReadToken()
		if err != nil {
			return false
		}
		if name := key.String(); name == "schemaVersion" || name == "workflow" {
			return true
		}
		if d.SkipValue() != nil {
			return false
		}
	}
	return false
}

// Read reads an instance from UTF-8 text. If it has no name it gets the given one.
func Read(source, name string, text []byte) (*workflow.Workflow, error) {
	b, err := build(source, name, text)
	if err != nil {
		return nil, err
	}
	return b.w, nil
}

func build(source, name string, text []byte) (*builder, error) {
	var in instance
	if err := json.Unmarshal(text, &in); err != nil {
		return nil, jsonError(source, text, err)
	}
	if in.SchemaVersion != "1.5" && in.SchemaVersion != "1.6" {
		return nil, fmt.Errorf("%s: schemaVersion is %q; Verge reads WfFormat 1.5 and 1.6", source, in.SchemaVersion)
	}
	b := &builder{in: &in, w: &workflow.Workflow{Name: cmp.Or(in.Name, name), Source: source}}
	for _, step := range []func() error{b.tasks, b.runtimes, b.parents, b.files, b.w.Link} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func jsonError(source string, text []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("%s:%d: invalid JSON: %w", source, line(e.ByteOffset), e.Err)
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("%s:%d: %s: the value is of the wrong type or out of range", source, line(e.ByteOffset), e.JSONPointer)
	}
	return fmt.Errorf("%s: %w", source, err)
}

type builder struct {
	in    *instance
	w     *workflow.Workflow
	index map[string]int
}

func (b *builder) tasks() error {
	specified := b.in.Workflow.Specification.Tasks
	b.index = make(map[string]int, len(specified))
	b.w.Tasks = make([]workflow.Task, len(specified))
	for i, s := range specified {
		b.w.Tasks[i] = workflow.Task{
			Name: s.ID, Type: s.Name, Cores: 1,
			RuntimeS: workflow.DefaultRuntimeS, ActualRuntimeS: workflow.DefaultRuntimeS, RuntimeAssumed: true,
		}
		if s.ID == "" {
			return fmt.Errorf("%s: /workflow/specification/tasks/%d: the task has no id", b.w.Source, i)
		}
		if _, taken := b.index[s.ID]; taken {
			return b.w.Errorf(i, "duplicate id")
		}
		b.index[s.ID] = i
	}
	return nil
}

func (b *builder) runtimes() error {
	// Nextflow puts a whole script in command.program.
	nextflow := strings.EqualFold(b.in.RuntimeSystem.Name, "nextflow")
	for k, e := range b.in.Workflow.Execution.Tasks {
		i, known := b.index[e.ID]
		if !known {
			return fmt.Errorf("%s: /workflow/execution/tasks/%d: the specification has no task %q", b.w.Source, k, e.ID)
		}
		t := &b.w.Tasks[i]
		if e.RuntimeS != nil {
			t.RuntimeS, t.ActualRuntimeS, t.RuntimeAssumed = *e.RuntimeS, *e.RuntimeS, false
		}
		if e.Cores != nil {
			if !cluster.Amounts(*e.Cores) {
				return b.w.Errorf(i, "coreCount (%g) must be finite and not negative", *e.Cores)
			}
			t.Cores = int(min(max(math.Ceil(*e.Cores), 1), math.MaxInt32))
		}
		if !nextflow {
			t.Type = cmp.Or(e.Command.Program, t.Type)
		}
	}
	return nil
}

// parents takes an edge from either end, as instances state it on both.
func (b *builder) parents() error {
	for i, s := range b.in.Workflow.Specification.Tasks {
		for _, name := range s.Parents {
			p, known := b.index[name]
			if !known {
				return b.w.Errorf(i, "unknown parent %q", name)
			}
			b.w.Tasks[i].Parents = append(b.w.Tasks[i].Parents, p)
		}
		for _, name := range s.Children {
			c, known := b.index[name]
			if !known {
				return b.w.Errorf(i, "unknown child %q", name)
			}
			b.w.Tasks[c].Parents = append(b.w.Tasks[c].Parents, i)
		}
	}
	for i := range b.w.Tasks {
		t := &b.w.Tasks[i]
		slices.Sort(t.Parents)
		t.Parents = slices.Compact(t.Parents)
	}
	return nil
}

// files gives each task the files that a parent writes, and those that no task
// writes. A file written only by other tasks is on no edge, and does not move.
func (b *builder) files() error {
	spec, w := &b.in.Workflow.Specification, b.w
	sizes := make(map[string]float64, len(spec.Files))
	for _, f := range spec.Files {
		sizes[f.ID] = f.Bytes
	}
	versions := make(map[string][]int, len(spec.Files))
	add := func(task int, name string, producer int) error {
		size, known := sizes[name]
		if !known {
			return w.Errorf(task, "file %q is not in the specification's files", name)
		}
		versions[name] = append(versions[name], len(w.Files))
		w.Files = append(w.Files, workflow.File{Name: name, Bytes: size, Producer: producer})
		return nil
	}
	for i, s := range spec.Tasks {
		for _, name := range distinct(s.Outputs) {
			if err := add(i, name, i); err != nil {
				return err
			}
		}
	}
	for i, s := range spec.Tasks {
		t := &w.Tasks[i]
		for _, name := range distinct(s.Inputs) {
			if len(versions[name]) == 0 {
				if err := add(i, name, workflow.NoTask); err != nil {
					return err
				}
			}
			for _, f := range versions[name] {
				p := w.Files[f].Producer
				if _, isParent := slices.BinarySearch(t.Parents, p); isParent || p == workflow.NoTask {
					t.Inputs = append(t.Inputs, f)
				}
			}
		}
	}
	return nil
}

// distinct sorts names and drops repeats, so that their order in the file has no effect.
func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
