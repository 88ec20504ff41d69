package process

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/runner"
)

// writePrograms puts some programs in the shared folder.
func (r *rig) writePrograms() {
	for name, text := range map[string]string{
		"show":    "#!/bin/sh\nprintf '[%s]' \"$@\"",
		"killed":  "#!/bin/sh\nkill -TERM $$",
		"bashism": "[[ a == a* ]] && echo {1..3}",
	} {
		r.check(os.WriteFile(filepath.Join(r.shared, name), []byte(text), 0o755))
	}
}

func (r *rig) isPlain(command string, env ...string) bool {
	_, ok := forPOSIXShell(&runner.Job{Dir: r.shared, Command: command, Env: append(env, "PATH="+r.shared+":"+runner.SystemPath)})
	return ok
}

func TestAPlainCommandDoesWhatItWouldUnderBash(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere binaries are left to bash")
	}
	r := newRig(t)
	r.writePrograms()
	r.runner.Path = r.shared + ":" + runner.SystemPath
	outcome := func(command string) string {
		a := r.attempt(command)
		a.Inputs = []runner.File{{Name: "show", Stored: filepath.Join(r.shared, "show")}}
		result, log := r.run(a)
		return fmt.Sprintf("%v, printing %q", result.Err, log)
	}
	for _, command := range []string{
		"true", "false", "exit 0", "exit 42", "echo", "echo one   two -n", `echo "a  b" 'c $d'`, "\n  true \n",
		"/bin/sh -c 'exit 3'", "ls", "ls absent", "cat", "killed", "printenv LANG PATH SHARED", "expr 7 % 4",
		"show", "./show a=b --c=d,e:f@g +%s", `show '' "" a'b c'"d e" '$HOME \n "' "é ' ! * ~ {a,b} #"`, "show\tif then",
	} {
		forBash := strings.TrimSpace(command) + " # which makes it no plain command"
		if !r.isPlain(command) || r.isPlain(forBash) {
			t.Errorf("%q does not go both ways", command)
		}
		if got, want := outcome(command), outcome(forBash); got != want {
			t.Errorf("%q gives %s, and under bash %s", command, got, want)
		}
	}
}

func TestAllElseIsLeftToBash(t *testing.T) {
	r := newRig(t)
	r.writePrograms()
	for _, command := range []string{
		"", "show $HOME", `show "$HOME"`, "show \"`id`\"", `show a\ b`, "show {a,b}", "show *", "show ~", "show $'a'", "show 'a",
		"show; show", "show\nshow", "show | cat", "show > f", "show &", "show a\r", "! show", "A=b show", "'echo' -e a", "time show",
		"echo -e a", "echo '-n' a", `echo 'a\n'`, "printf %q a", "test a == a", "kill -l", "pwd", "source f", "exit -1", "exit 08", "exit a",
		"bashism", "./bashism", "absent", "/", "#!/bin/sh\ntrue",
	} {
		if r.isPlain(command) {
			t.Errorf("%q would go to /bin/sh", command)
		}
	}
	for _, pair := range []string{"BASH_ENV=setup.sh", "SHELLOPTS=xtrace"} {
		if r.isPlain("true", pair) {
			t.Errorf("with %s, a command would go to /bin/sh", pair)
		}
	}
}

func TestAProgramWithNoFirstLineIsReadByBash(t *testing.T) {
	r := newRig(t)
	r.writePrograms()
	a := r.attempt("bashism")
	a.Env = workflow.Literals("PATH=" + r.shared)
	if result, log := r.run(a); result.Err != nil || log != "1 2 3" {
		t.Errorf("it ended with %v, and printed %q", result.Err, log)
	}
}

func TestAPlainCommandNeedsNoBash(t *testing.T) {
	r := newRig(t)
	r.check(os.WriteFile(filepath.Join(r.shared, "bash"), []byte("#!/bin/sh\nexit 99"), 0o755))
	r.runner.Path = r.shared
	if result, log := r.run(r.attempt("echo plain")); result.Err != nil || log != "plain" {
		t.Errorf("a plain command ended with %v, and printed %q", result.Err, log)
	}
	if result, _ := r.run(r.attempt("echo $HOME")); result.ExitCode == nil || *result.ExitCode != 99 {
		t.Errorf("a script did not go to the bash on the PATH: %v", result.Err)
	}
}
