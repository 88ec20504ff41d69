package script

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func run(t *testing.T, text string) (output string, status int) {
	cmd := exec.Command("bash", "-c", Prepare(text).Text)
	cmd.Dir = t.TempDir()
	out, _ := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), cmd.ProcessState.ExitCode()
}

func TestAnyFailingLineOrStageFailsTheScript(t *testing.T) {
	for text, want := range map[string]int{
		"false\necho reached":                                 1,
		"(exit 3) | cat; echo reached":                        3,
		"echo a | (exit 4) | cat; echo reached":               4,
		"{ false; echo reached; } | cat":                      1,
		"f() { false; echo reached; }; f | cat":               1,
		"x=$(false; echo reached); echo $x":                   1,
		"x=`false | cat`; echo reached":                       1,
		"for i in 1; do false | cat; done; echo reached":      1,
		"trap 'echo bye' EXIT ERR; false | cat; echo reached": 1,
		"! true\necho reached":                                1,
		"! echo a | grep -q a; echo reached":                  1,
		"! true # a comment\necho reached":                    1,
		"sh -c 'kill -PIPE $$'; echo reached":                 141,
		"yes | sh -c 'kill -PIPE $$'; echo reached":           141,
		"#!/usr/bin/env bash\nfalse\necho reached":            1,
		"echo 'unclosed | cat":                                2,
	} {
		if output, status := run(t, text); status != want || strings.Contains(output, "reached") {
			t.Errorf("%q: status %d, want %d; it printed %q", text, status, want, output)
		}
	}
}

func TestAReaderMayStopEarly(t *testing.T) {
	for text, want := range map[string]string{
		"seq 900000 | sort -r | head -1":                              "99999",
		"set -euo pipefail\nyes | head -1\necho on":                   "y\non",
		"if yes | grep -q y; then echo found; else echo no; fi":       "found",
		"yes | head -1 && echo and || echo or":                        "y\nand",
		"x=$(yes | head -1); echo $x":                                 "y",
		"echo \"`yes | head -1`\"":                                    "y",
		"f() { yes | head -1; }; f; echo on":                          "y\non",
		"while :; do echo y; done | head -1":                          "y",
		"big=$(seq 200000); echo \"$big\" | head -1":                  "1",
		"yes |& head -1":                                              "y",
		"</dev/zero tr '\\0' a |\n  head -c 2":                        "aa",
		"yes \\\n  | cat \\\n  | head -1":                             "y",
		"(yes | cat) | head -1":                                       "y",
		"! yes | grep -q -m1 y || echo é found":                       "é found",
		"cat <<EOF | cat\n$(yes | head -1) | b\nEOF\necho on":         "y | b\non",
		"f() { yes | head -1; }; export -f f; bash -eo pipefail -c f": "y",
	} {
		if output, status := run(t, text); status != 0 || output != want {
			t.Errorf("%q: status %d; it printed %q, want %q", text, status, output, want)
		}
	}
}

func TestScriptsKeepTheirMeaning(t *testing.T) {
	for text, want := range map[string]string{
		"false | cat || echo handled":                      "handled",
		"set +e\nfalse\necho $? | cat":                     "1",
		"set +e; (exit 2) | true; echo ${PIPESTATUS[@]}":   "2 0",
		"[[ 90 -gt 80 ]] &> /dev/null && echo alarm":       "alarm",
		"[ -e absent ] && echo there\necho on":             "on",
		"false && ! true\necho on":                         "on",
		"if ! true; then echo no; else echo yes; fi":       "yes",
		"while ! true; do :; done; ! false; echo on":       "on",
		"case b in a|b) echo 'x | y' \"!\";; esac # a | b": "x | y !",
		"! grep -q z <<EOF\na\nEOF\necho on":               "on",
		"echo `echo \\`echo a | cat\\` | cat`":             "a",
		"echo a | cat\necho $LINENO":                       "a\n2",
	} {
		if output, status := run(t, text); status != 0 || output != want {
			t.Errorf("%q: status %d; it printed %q, want %q", text, status, output, want)
		}
	}
}

func TestTheLogNamesTheLineThatFailed(t *testing.T) {
	if output, _ := run(t, "true\necho a | grep b\ntrue"); output != "[verge: line 2 failed with status 1]" {
		t.Errorf("it printed %q", output)
	}
}

func TestAFirstLineChoosesTheInterpreter(t *testing.T) {
	s := Prepare("\n#! /usr/bin/env python3 -u\r\nprint(1 | 2)")
	if !s.Chosen || !slices.Equal(s.Interpreter, []string{"/usr/bin/env", "python3", "-u"}) || !strings.HasSuffix(s.Text, "\nprint(1 | 2)") || s.Text[0] != '#' {
		t.Errorf("got %+v", s)
	}
}
