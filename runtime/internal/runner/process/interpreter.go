package process

import (
	"path/filepath"
	"slices"

	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/script"
)

// HasInterpreter reports whether tasks with a PATH would find one, by its absolute path or its name.
func HasInterpreter(searchPath, name string) bool {
	if filepath.IsAbs(name) {
		return isExecutable(name)
	}
	if name == script.Bash {
		searchPath += ":" + runner.SystemPath
	}
	return slices.ContainsFunc(filepath.SplitList(searchPath), func(dir string) bool {
		return filepath.IsAbs(dir) && isExecutable(filepath.Join(dir, name))
	})
}

// checkInterpreter looks for what a text's #! line names. Once the command had begun, its lack
// would be an exit status like any other.
func checkInterpreter(job *runner.Job, root, text string) error {
	name := script.ChosenProgram(text)
	if name == "" || findProgram(job, root, name) != "" {
		return nil
	}
	onOwnPath := !filepath.IsAbs(name) && valueOf(job.Env, "PATH") != job.Path
	return &runner.MissingInterpreterError{Name: name, OnOwnPath: onOwnPath, Advice: "correct the script's #! line"}
}
