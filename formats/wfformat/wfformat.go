// Package wfformat reads WfCommons workflow instances, versions 1.0 to 1.6.
package wfformat

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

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

func parse(source, name string, text []byte) (w *imported.Workflow, executions []execution, err error) {
	var in instance
	if err := json.Unmarshal(text, &in); err != nil {
		return nil, nil, jsonError(source, text, err)
	}
	w = &imported.Workflow{Name: cmp.Or(in.Name, name), Source: source, Format: "WfFormat " + in.SchemaVersion}
	if count := len(in.Workflow.Specification.Tasks) + len(in.Workflow.Tasks) + len(in.Workflow.Jobs); count > workflow.MaxTasks {
		return nil, nil, fmt.Errorf("%s: the workflow has %d tasks; the limit is %d", source, count, workflow.MaxTasks)
	}
	switch in.SchemaVersion {
	case "1.0", "1.1", "1.2", "1.3", "1.4":
		executions, err = in.flat(w)
	case "1.5", "1.6":
		executions, err = in.split(w)
	default:
		err = fmt.Errorf("schemaVersion is %q; Verge reads WfFormat 1.0 to 1.6", in.SchemaVersion)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", source, err)
	}
	return w, executions, nil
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
