// Package wfformat reads WfCommons workflow instances, versions 0.2 to 1.6.
package wfformat

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats/internal/imported"
)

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
	in, _, err := parse(source, name, text)
	if err != nil {
		return nil, err
	}
	return in.Build()
}

func parse(source, name string, text []byte) (*imported.Workflow, []execution, error) {
	var in instance
	if err := json.Unmarshal(text, &in); err != nil {
		return nil, nil, jsonError(source, text, err)
	}
	w := &imported.Workflow{Name: cmp.Or(in.Name, name), Source: source, Format: strings.TrimSpace("WfFormat " + string(in.SchemaVersion))}
	executions, err := in.readTasks(w)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", source, err)
	}
	return w, executions, nil
}

// readTasks goes by where the tasks are, since generators leave the version out or state an old one.
func (in *instance) readTasks(w *imported.Workflow) ([]execution, error) {
	split := len(in.Workflow.Specification.Tasks)
	flat := len(in.Workflow.Tasks) + len(in.Workflow.Jobs)
	stated := in.SchemaVersion
	switch {
	case stated != "" && !slices.Contains(flatVersions, stated) && !slices.Contains(splitVersions, stated):
		return nil, fmt.Errorf("schemaVersion is %q; Verge reads WfFormat 0.2 to 1.6", stated)
	case split+flat > workflow.MaxTasks:
		return nil, fmt.Errorf("the workflow has %d tasks; the limit is %d", split+flat, workflow.MaxTasks)
	case split+flat == 0:
		return nil, errors.New("it has no tasks in workflow.specification.tasks, workflow.tasks or workflow.jobs")
	case split > 0 && flat > 0 && stated == "":
		return nil, errors.New("it has tasks both inside and outside workflow.specification; add a schemaVersion to say which to read")
	case flat == 0, split > 0 && slices.Contains(splitVersions, stated):
		return in.split(w)
	}
	return in.flat(w)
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
