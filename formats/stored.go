package formats

import (
	"fmt"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats/internal/yamlnode"
	"github.com/verge-runtime/verge/formats/vergeyaml"
)

// ParseStoredWorkflow reads the text of a workflow that a gateway once accepted, so it refuses no likely
// mistake. If that gateway let YAML drop part of a value, the part is restored, or the workflow is marked as Misread.
func ParseStoredWorkflow(source string, data []byte, dialect vergeyaml.Dialect) (w *workflow.Workflow, err error) {
	text, err := Text(source, data)
	if err != nil {
		return nil, err
	}
	read := func(doc yamlnode.Value) error {
		w, err = dialect.Workflow(source, source, doc)
		return err
	}
	var misread error
	if dialect == vergeyaml.FirstDialect {
		misread, err = yamlnode.RestoredDocuments(source, text, read)
	} else {
		err = yamlnode.Documents(source, text, read)
	}
	switch {
	case err != nil:
		return nil, err
	case w == nil:
		return nil, fmt.Errorf("%s: it holds no workflow", source)
	case misread != nil:
		w.Misread = misread.Error()
	}
	return w, nil
}
