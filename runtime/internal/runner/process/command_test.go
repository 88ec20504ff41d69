package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/runtime/internal/blob"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/tree"
)

func needSmallShell(t *testing.T) {
	if !hasSmallShell() {
		t.Skip("here every script goes to bash")
	}
}

// writePrograms puts some programs in the shared folder, and on the path.
func (r *rig) writePrograms() {
	r.programs = r.TempDir()
	for name, text := range map[string]string{
		"show":    "#!/bin/sh\nprintf '[%s]' \"$@\"",
		"killed":  "#!/bin/sh\nkill -TERM $$",
		"bashism": "[[ a == a* ]] && echo {1..3}",
	} {
		r.check(os.WriteFile(filepath.Join(r.shared, name), []byte(text), 0o755))
		r.check(os.Link(filepath.Join(r.shared, name), filepath.Join(r.programs, name)))
	}
}

func (r *rig) path() string { return r.programs + ":" + runner.SystemPath }

func (r *rig) isPlain(command string, env ...string) bool {
	_, ok := forPOSIXShell(&runner.Job{Dir: r.shared, Command: command, Env: append(env, "PATH="+r.path())}, "")
	return ok
}

func TestAPlainCommandDoesWhatItWouldUnderBash(t *testing.T) {
	needSmallShell(t)
	r := newRig(t)
	r.writePrograms()
	r.runner.Path = r.path()
	show, err := r.runner.Blobs.Hold().ImportPath(filepath.Join(r.shared, "show"), blob.Copy)
	r.check(err)
	outcome := func(command string) string {
		a := r.attempt(command)
		a.Inputs = []tree.Entry{{Name: "show", Ref: show}}
		result, log := r.run(a)
		return fmt.Sprintf("%v, printing %q", result.Err, log)
	}
	for _, command := range []string{
		"true", "false", "exit 0", "exit 42", "echo", "echo one   two -n", `echo "a  b" 'c $d'`, "\n  true \n",
		"/bin/sh -c 'exit 3'", "ls", "ls absent", "cat", "killed", "printenv LANG PATH SHARED", "expr 7 % 4",
		"show", "./show a=b --c=d,e:f@g +%s", `show '' "" a'b c'"d e" '$HOME \n "' "é ' ! * ~ {a,b} #"`, "show\tif then",
		"show a;show ';' ; echo b", "false; echo reached", "ls absent; echo reached", "exit 3; echo reached", "true; killed",
		"echo a > f; show 2 >>f; cat f", "echo long > f; echo a >f; cat f", "ls absent > f; echo reached", "echo a > f; ls /proc/self/fd > g; cat g",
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

// Each shell has its own words for these, but the status is the same.
func TestAPlainCommandFailsAsItWouldUnderBash(t *testing.T) {
	needSmallShell(t)
	r := newRig(t)
	r.writePrograms()
	r.runner.Path = r.path()
	for _, command := range []string{"mkdir d; echo a > d; exit 9", "mkdir d; show > d", "killed; exit 9", "killed > f"} {
		got, _ := r.run(r.attempt(command))
		want, _ := r.run(r.attempt(command + " # for bash"))
		if got.Err == nil || fmt.Sprint(got.Err) != fmt.Sprint(want.Err) {
			t.Errorf("%q gives %v, and under bash %v", command, got.Err, want.Err)
		}
	}
}

func TestAllElseIsLeftToBash(t *testing.T) {
	r := newRig(t)
	r.writePrograms()
	for _, command := range []string{
		"", "show $HOME", `show "$HOME"`, "show \"`id`\"", `show a\ b`, "show {a,b}", "show *", "show ~", "show $'a'", "show 'a",
		"show;; show", "show;", "show && show", "show\nshow", "show | cat", "show 2> f", "show > /dev/tcp/h/1", "show > f g", "show >&2", "show < f", "cp bashism show; ./show", "show &", "show a\r", "! show", "A=b show", "'echo' -e a", "time show",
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
	needSmallShell(t)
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
