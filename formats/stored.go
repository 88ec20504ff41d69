package formats

import (
	"fmt"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats/internal/yamlnode"
	"github.com/verge-runtime/verge/formats/vergeyaml"
)

// ParseStoredWorkflow reads the text of a workflow that a gateway once accepted. It leaves out
// the checks for likely mistakes, which may have grown stricter since.
func ParseStoredWorkflow(source string, data []byte, dialect vergeyaml.Dialect) (w *workflow.Workflow, err error) {
	text, err := Text(source, data)
	if err != nil {
		return nil, err
	}
	err = yamlnode.Documents(source, text, func(doc yamlnode.Value) error {
		w, err = dialect.Workflow(source, source, doc)
		return err
	})
	if err == nil && w == nil {
		err = fmt.Errorf("%s: it holds no workflow", source)
	}
	return w, err
}
