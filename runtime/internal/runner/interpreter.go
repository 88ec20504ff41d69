package runner

import "fmt"

// MissingInterpreterError is the failure of a command that has not begun, as this machine lacks what would read it.
type MissingInterpreterError struct {
	Name      string // an absolute path, or a name that was looked for on the PATH
	OnOwnPath bool   // that PATH was the attempt's own
	Advice    string // what to do, other than install it
}

func (e *MissingInterpreterError) Error() string {
	return fmt.Sprintf("this machine has no %s; install it, or %s", e.Name, e.Advice)
}
