package client

import "github.com/verge-runtime/verge/core/workflow"

// checkSizes refuses params by name. The gateway could not, of any that are too long for a URL.
func checkSizes(params []string) error {
	var env workflow.Environment
	return env.Set(workflow.Literals(params...)...)
}
