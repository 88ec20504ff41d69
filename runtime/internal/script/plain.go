package script

import (
	"regexp"
	"slices"
	"strings"
)

// Plain is a command that means the same to any POSIX shell as to bash, which takes longer to start.
type Plain struct {
	// Text is for /bin/sh.
	Text string
	// Program is the name or the path of what it runs. It is empty for a builtin.
	Program string
}

// plainCommand matches a name and its arguments on one line, in which nothing can be expanded.
var plainCommand = regexp.MustCompile(`^([\w./][\w./+-]*)((?:[ \t]+(?:[\w./+:,@%=-]|'[^'\n]*'|"[^"$\\\n` + "`" + `]*")+)*)$`)

var exitStatus = regexp.MustCompile(`^(0|[1-9][0-9]?)$`)

// bashWords are its builtins and keywords, some of which are programs too, but with other options.
var bashWords = strings.Fields(`. alias bg bind break builtin caller case cd command compgen complete compopt continue
	coproc declare dirs disown do done echo elif else enable esac eval exec exit export false fc fg fi for function getopts hash
	help history if in jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly return select set shift
	shopt source suspend test then time times trap true type typeset ulimit umask unalias unset until wait while`)

// shellPrefixes begin the names of the variables that change what a shell does with a plain command.
var shellPrefixes = []string{"BASH", "SHELLOPTS=", "POSIX", "EXECIGNORE=", "IFS=", "OPTIND="}

// AsPlain reports whether a command is plain, in an environment of NAME=value pairs.
func AsPlain(command string, env []string) (Plain, bool) {
	command = strings.Trim(command, " \t\n")
	parts := plainCommand.FindStringSubmatch(command)
	if parts == nil || slices.ContainsFunc(env, steersShell) {
		return Plain{}, false
	}
	name := parts[1]
	if slices.Contains(bashWords, name) {
		return Plain{Text: command}, isAlike(name, strings.TrimLeft(parts[2], " \t"))
	}
	// Bash becomes the last program that it runs, so a signal that ends that is reported as one.
	return Plain{Text: "exec " + command, Program: name}, true
}

func steersShell(pair string) bool {
	return slices.ContainsFunc(shellPrefixes, func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
}

// isAlike reports whether a builtin does the same with these arguments in every shell.
func isAlike(builtin, arguments string) bool {
	switch builtin {
	case "true", "false":
		return arguments == ""
	case "exit":
		return exitStatus.MatchString(arguments)
	case "echo": // shells differ over its options and its escapes
		return !strings.HasPrefix(strings.TrimLeft(arguments, `'"`), "-") && !strings.Contains(arguments, `\`)
	}
	return false
}
