package script

import (
	"regexp"
	"slices"
	"strings"
)

// Plain is a script that means the same to any POSIX shell as to bash, which takes longer to start.
type Plain struct {
	// Text is for /bin/sh.
	Text string
	// Programs has the name or the path of what each of its commands runs, or "" for a builtin.
	Programs []string
}

// plainCommand matches the first command of a line, if nothing in it can be expanded: its name,
// its arguments, and a redirection of its output to a file in the present folder.
var plainCommand = regexp.MustCompile(`^([\w./][\w./+-]*)` +
	`((?:[ \t]+(?:[\w./+:,@%=-]|'[^'\n]*'|"[^"$\\\n\x60]*")+)*)` +
	`(?:[ \t]+(>>?[ \t]*\w[\w.+-]*))?` +
	`[ \t]*(?:;[ \t]*|$)`)

var exitStatus = regexp.MustCompile(`^(0|[1-9][0-9]?)$`)

// bashWords are its builtins and keywords, some of which are programs too, but with other options.
var bashWords = strings.Fields(`. alias bg bind break builtin caller case cd command compgen complete compopt continue
	coproc declare dirs disown do done echo elif else enable esac eval exec exit export false fc fg fi for function getopts hash
	help history if in jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly return select set shift
	shopt source suspend test then time times trap true type typeset ulimit umask unalias unset until wait while`)

// shellPrefixes begin the names of the variables that change what a shell does with a plain command.
var shellPrefixes = []string{"BASH", "SHELLOPTS=", "POSIX", "EXECIGNORE=", "IFS=", "OPTIND="}

// AsPlain reports whether a script is plain, in an environment of NAME=value pairs.
func AsPlain(text string, env []string) (Plain, bool) {
	rest := strings.Trim(text, " \t\n")
	if rest == "" || strings.HasSuffix(rest, ";") || slices.ContainsFunc(env, steersShell) {
		return Plain{}, false
	}
	var programs []string
	commands := []string{"set -e"}
	for rest != "" {
		parts := plainCommand.FindStringSubmatch(rest)
		if parts == nil {
			return Plain{}, false
		}
		rest = rest[len(parts[0]):]
		name, arguments, redirection := parts[1], parts[2], parts[3]
		program := name
		if slices.Contains(bashWords, name) {
			if !isAlike(name, strings.TrimLeft(arguments, " \t")) {
				return Plain{}, false
			}
			program = ""
		}
		command := name + arguments
		switch {
		case redirection != "":
			// Opening the file apart gives a failure the status that it has in bash. In dash it would be 2.
			command = "command exec 4" + redirection + " || exit 1; " + command + " >&4 4>&-; exec 4>&-"
		case rest == "" && program != "":
			// Bash becomes the last program that it runs, so a signal that ends that is reported as one.
			command = "exec " + command
		}
		commands = append(commands, command)
		programs = append(programs, program)
	}
	return Plain{Text: strings.Join(commands, "; "), Programs: programs}, true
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
