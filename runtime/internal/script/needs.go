package script

import (
	"path"
	"strings"
)

// chosenInterpreter returns the words of a text's #! line, if it has one.
func chosenInterpreter(text string) []string {
	firstLine, _, _ := strings.Cut(strings.TrimLeft(text, " \t\r\n"), "\n")
	named, hasLine := strings.CutPrefix(firstLine, "#!")
	if !hasLine {
		return nil
	}
	return strings.Fields(named)
}

// ChosenProgram returns the program that a text's #! line asks of its machine, by an absolute path or a name on
// the PATH. It is empty if there is no such line, if that names one of the task's own files, or if only env could tell.
func ChosenProgram(text string) string {
	words := chosenInterpreter(text)
	if len(words) > 1 && path.Base(words[0]) == "env" {
		words = words[1:]
		if words[0] == "-S" {
			words = words[1:]
		}
		if len(words) > 0 && (strings.HasPrefix(words[0], "-") || strings.ContainsAny(words[0], `=$'"\#`)) {
			return ""
		}
	}
	if len(words) == 0 || strings.Contains(words[0], "/") && !path.IsAbs(words[0]) {
		return ""
	}
	return words[0]
}

// Needs returns an interpreter without which no node could run a command, or "" if it knows of none.
// A task that sets its own PATH may find there what its node lacks.
func Needs(command string, setsPath bool) string {
	if len(chosenInterpreter(command)) == 0 {
		if _, isPlain := AsPlain(command, nil); isPlain {
			return ""
		}
		return Bash
	}
	program := ChosenProgram(command)
	if setsPath && !path.IsAbs(program) {
		return ""
	}
	return program
}
