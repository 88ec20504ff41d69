package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/verge-runtime/verge/runtime/api"
)

// snoop prints all that a task can find of a gateway in $SHARED/site/gw, of an agent beside it, and of other attempts.
const snoop = `
    set +e; cd $SHARED/site
    cat gw/token gw/secrets/OTHER gw/state/verge.db agent/state/node.json vault/OTHER $(cat $SHARED/folder-*) 2> /dev/null
    cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ 2> /dev/null | tr '\0' ' '
    for pid in $(cat $SHARED/pids); do kill -0 $pid 2> /dev/null && echo "signalled $pid"; done
    echo; cat $SHARED/plain; echo "$OWN" | rev`

func TestATaskReadsNothingOfVergesOrOfOtherTasks(t *testing.T) {
	if os.Getenv(noSandboxVariable) != "" {
		t.Skip("this machine offers no sandbox")
	}
	users := map[string][]string{"as this user": nil}
	if os.Geteuid() == 0 {
		users["as an ordinary user"] = []string{"setpriv", "--reuid", "61003", "--regid", "61003", "--clear-groups"}
	}
	for name, asUser := range users {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "--policy", "eft", "--agents", "127.0.0.1:0")
			site := r.path("site")
			shell(t, fmt.Sprintf(`mkdir -p %s; cd %[1]s; mkdir -p gw/secrets vault; echo a plain file > ../plain
				for dir in gw/secrets vault; do echo not-given > $dir/OTHER; echo nevig > $dir/OWN; done`, site))
			if asUser != nil {
				shell(t, fmt.Sprintf("cp %s %s; chown -R 61003:61003 %[2]s", must(exec.LookPath("verge")), site))
				r.program = append(asUser, "env", "XDG_CACHE_HOME="+site+"/cache", site+"/verge")
			}
			r.data = filepath.Join(site, "gw")
			join := strings.TrimSpace(r.start().cli("nodes", "token"))
			agent := r.spawn("agent.log", append(r.program, "agent", "--data", site+"/agent", "--name", "a", "--speed", "1", "--cores", "2",
				"--secrets", site+"/vault", "--grace", "0", "--join", join)...)
			eventually(t, "the agent has joined", func() bool { return strings.Count(r.cli("nodes"), "awake") == 2 })
			r.write("pids", fmt.Sprint(r.process.Process.Pid, agent.Process.Pid))

			for _, node := range []string{"local", "a"} {
				busy := r.submit(fmt.Sprintf(`tasks: [{name: t, where: {node: %s}, secrets: [OTHER], run: 'echo of-another > f; echo $PWD/f > $SHARED/folder-%[1]s; sleep 600'}]`, node))
				r.appears("folder-" + node)
				text := snoop
				if node == "local" {
					text = strings.Replace(snoop, "vault/OTHER", "", 1) // which is the agent's to hide
				}
				w := r.ends(r.submit("tasks:\n- name: t\n  secrets: [OWN]\n  where: {node: "+node+"}\n  run: |"+text), "succeeded: t succeeded 1")
				log := string(must(r.Log(t.Context(), w.ID, "t", 0, 0)))
				contains(t, log, "a plain file\ngiven")
				for _, private := range []string{r.file(api.TokenFile), join, "not-given", "SQLite", `"format"`, "of-another", "--data", "GATEWAY_SECRET", "\nsignalled"} {
					if strings.Contains(log, private) {
						t.Errorf("on %s, a task found %q:\n%.3000s", node, private, log)
					}
				}
				r.cli("cancel", busy)
			}
		})
	}
}

func TestWhereThereIsNoSandboxAServiceNeedsTheFlag(t *testing.T) {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		t.Skip("only root can take its own capabilities away")
	}
	t.Parallel()
	r := newRig(t, "--policy", "eft", "--no-sandbox")
	const confined = "env -u " + noSandboxVariable + " setpriv --bounding-set -sys_admin verge"
	r.program = strings.Fields(confined)
	for _, command := range []string{"serve --listen 127.0.0.1:0", "agent"} {
		said := shell(t, fmt.Sprintf("! %s %s --data %s 2>&1", confined, command, t.TempDir()))
		contains(t, said, "tasks cannot be given a sandbox", "CAP_SYS_ADMIN", "--no-sandbox")
	}
	contains(t, shell(t, confined+" doctor"), "serve and agent need --no-sandbox")
	const workflow = "tasks: [{name: a, run: 'true'}]"
	contains(t, shell(t, confined+" run --policy eft "+r.write("w.yaml", workflow)), "succeeded")
	r.start().ends(r.submit(workflow), "succeeded: a succeeded 1")
}

func TestATaskPastItsMemoryLimitFailsAndSaysSo(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux enforces it")
	}
	s := newSite(t, "--policy", "eft")
	s.join("a")
	for _, node := range []string{"local", "a"} {
		id := s.submit(`tasks: [{name: t, where: {node: ` + node + `}, memory_limit: 30MB, run: "perl -e 'vec($x, 60e6, 8) = 1; sleep 600'"}]`)
		contains(t, s.ends(id, "failed: t failed 1").Tasks[0].Error, "passed its memory_limit of 30.0 MB, with a peak of ")
	}
}
