// Package script decides how a command's text is run: by bash, stopping at the first
// failure, unless its #! line names another interpreter.
package script

import (
	"path"
	"strings"
)

// Bash is the Interpreter of a script that names none. The caller finds it on its PATH.
const Bash = "bash"

// Script is a command, ready to be run.
type Script struct {
	// Interpreter is a program and its arguments.
	Interpreter []string
	Text        string
	// Chosen says that a #! line named the interpreter, which then reads Text from a file.
	Chosen bool
}

// Prepare reads a command's #! line, and makes a script for bash strict.
func Prepare(command string) Script {
	trimmed := strings.TrimLeft(command, " \t\r\n")
	interpreter := chosenInterpreter(command)
	switch {
	case len(interpreter) == 0:
		return Script{Interpreter: []string{Bash}, Text: strict(command)}
	case isBash(interpreter):
		return Script{Interpreter: interpreter, Text: strict(trimmed), Chosen: true}
	}
	return Script{Interpreter: interpreter, Text: trimmed, Chosen: true}
}

func isBash(interpreter []string) bool {
	for _, word := range interpreter {
		if name := path.Base(word); name != "env" && name != "-S" {
			return name == Bash
		}
	}
	return false
}
