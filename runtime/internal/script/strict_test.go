package script

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAnErrorInAnExpansionFailsTheScript(t *testing.T) {
	for _, fault := range []string{
		"n=0\navg=$((10/n))", "echo $((m+1))", "for i in 1; do\n: $((m))\nexit 0\ndone", "f() { : $((m)); }\nf",
		"if true; then : $((m)); fi", ": $((m)) || true", "set +e\n: $((m))", "echo ${m:1:-5}", "echo ${m:m}",
		"case $((m)) in *) esac", "echo ${a b}", "a=(1); a[-5]=1", "readonly r=1; r=2", "x=$(: $((m))\necho)",
		"for ((i=0; i<m; i++)); do :; done", "if ((m > 7)); then :; fi", `if [[ -n a && "$m" -gt 7 ]]; then :; fi`,
		"[[ 7 -lt $(echo 08) ]] && echo late", ": $((m)); shopt -s extglob", ": $((m))\necho @(a)",
		". /dev/null <<E # why\nE\n: $((m))", "op=+\n: $((m $op 1))", strings.Repeat(":\n", longestGroup-2) + ": $((m))",
	} {
		output, status := run(t, "m=08\n"+fault+"\necho reached")
		if status == 0 || strings.Contains(output, "reached") || !strings.Contains(output, "line ") {
			t.Errorf("%q: status %d; it printed %q", fault, status, output)
		}
	}
}

func TestANegatedCheckOrADeclarationFailsTheScript(t *testing.T) {
	for _, check := range []string{
		"cd . && ! true", "false || ! true", "time ! true", "time -p ! true", "! time true", "true && ! echo a | grep -q a",
		"! grep -q a <<EOF\na\nEOF", "true && ! cat <<EOF | grep -q a # why\na\nEOF", "! grep -q a <<<a", "! ((1 << 2))",
		"if true; then cd . && ! true; fi", "! {\ncat <<EOF\nEOF\n}",
		"export X=$(false)", "f() { local a b=\"x$(false)\" c=$(true); }; f", "declare -r X=`false`", "readonly X=$(false | cat)",
	} {
		if output, status := run(t, check+"\necho reached"); status != 1 || strings.Contains(output, "reached") {
			t.Errorf("%q: status %d; it printed %q", check, status, output)
		}
	}
}

// unusualLines are bash that the parser refuses.
var unusualLines = []string{
	"op=+; echo $((1 $op 2))", "op=+; ((1 $op 2))", "op='<'; for ((i=0; i $op 2; i++)); do echo $i; done", "op=+; for ((i=0; ; i=i $op 1)); do ((i)) && break; done",
	`declare -A a=([x y]=1 [a.b]=2); a[x!y]=3; echo "${a[x y]} ${a[a.b]} ${a[x!y]} ${a[/a/b]}"`, "echo $((echo a); (echo b))", "((cd .; yes) | head -1)",
	"echo $(( )) ${x~~}", "if false; then echo ${(%):-%x} $((1.5)); fi", "f() { op=-; echo $(( (3 $op 1) $op $(echo 1) )); }; f",
}

func TestTheRulesHoldAroundWhatTheParserRefuses(t *testing.T) {
	for _, line := range unusualLines {
		wantAsInPlainBash(t, "{ "+line+"\nyes | head -1; }\n"+line+"\necho $LINENO")
		if output, status := run(t, "if true; then "+line+"\n! true\nfi\necho reached"); status != 1 || strings.Contains(output, "reached") {
			t.Errorf("%q: status %d; it printed %q", line, status, output)
		}
	}
}

func TestAStepAJobOrACheckThatWentWrongFailsTheScript(t *testing.T) {
	for text, want := range map[string]int{
		"cd absent && echo reached": 1, "cd . && sh -c 'exit 3' && echo reached": 3, "[ -d . ] && cat absent && echo reached": 1,
		"cd absent && [ -d . ] && echo reached": 1, "x=$(cat absent) &&\n echo reached": 1, "cat absent | sort&&echo reached": 1,
		"cat - absent <<E && echo reached\nx\nE": 1, "for i in 1; do cd absent && echo reached; done": 1, "cd . && cat absent": 1,
		"(exit 3) & wait": 3, "(exit 3) &\nsleep 0.05\ntrue &\nwait": 3, "for i in 0 4 0; do (exit $i) & done; wait": 4, "absent & wait": 127,
		"f() { false | cat & }; f; (true & wait); wait": 1, "set -u; IFS=:; trap 'kill $! 2>&-' EXIT; false & wait": 1,
		"f() { local a=($(exit 3)); }; f": 3, "declare -a b=1 a+=(x\n$(false))": 1,
		"! grep x absent": 1, "! grep x absent >/dev/null": 1, "! cat absent | grep x": 1, "! absent": 1, "! diff absent /dev/null": 1, "cd . && ! grep -q x absent": 1,
	} {
		separators := []string{"\n", "; "}
		if strings.Contains(text, "<<") {
			separators = separators[:1]
		}
		for _, separator := range separators {
			if output, status := run(t, text+separator+"echo reached"); status != want || strings.Contains(output, "reached") {
				t.Errorf("%q: status %d, want %d; it printed %q", text, status, want, output)
			}
		}
	}
}

func TestQuestionsAndIdiomsRunAsInPlainBash(t *testing.T) {
	for _, text := range []string{
		"[ -f x ] && rm x", "cd . && [[ -f x ]] && rm x", "echo a | grep -q b && echo b", "command -v absent >/dev/null && absent", "v=false; $v && echo v",
		"ready() { false; }; ready && echo r", "cat absent 2>/dev/null && echo a", "sh -c 'exit 1' >/dev/null && echo a", "cat absent >/dev/null 2>&1 && echo a", "x=$(grep x /dev/null) && echo $x",
		"for i in 1 0; do sh -c \"exit $i\" && break; done", "sh -c 'exit 1' && up=1", "sh -c 'exit 1' && echo a || echo b", "env test -f x && echo x",
		"set +e; sh -c 'exit 3' && echo a; echo $?", "f() { sh -c 'exit 3' && echo a; }; f || echo $?", "case a in a) cd . && echo $?;; esac",
		"cd . \\\n && export A=$(echo a) && # why\n echo $A $LINENO", "cd . && cat <<E\na\nE", "echo `cd . && echo a`",
		"sleep 9 & kill $!; wait", "false & wait $! || echo handled; wait", "false & wait || echo -n; wait", "set -u; wait; true & wait; wait",
		"case a in a) true &;; esac; cat <<E &\na\nE\nwait", "yes | head -1 & wait", "cat <<E | cat &\na\nE\nwait", "true & echo a | { true & wait; }; x=$(true & wait); wait",
		"f() { local -r a=(\"x y\" $(echo b c)) e=($(true)); echo ${#a[@]} ${a[0]} ${#e[@]}; }; f", "declare -A m=([a]=$(echo 1)); echo ${m[a]}", "A=1 export B=$(echo b)",
		"! grep x /dev/null", "! grep -qs x absent", "! grep x absent 2>/dev/null", "! grep x /dev/null | grep y", "! yes | head -1 | grep n", "! sh -c 'exit 3'",
		"! sh -c 'exit 4'; echo ${PIPESTATUS[0]}",
	} {
		wantAsInPlainBash(t, text+"\necho on")
	}
}

func wantAsInPlainBash(t *testing.T, text string) {
	t.Helper()
	plain := exec.Command("bash", "-c", text)
	plain.Dir = t.TempDir()
	want, _ := plain.CombinedOutput()
	if output, status := run(t, text); status != 0 || output != strings.TrimSpace(string(want)) {
		t.Errorf("%.200q: status %d; it printed %q, want %q", text, status, output, want)
	}
}

func TestScriptsThatDoNotFailRunAsInPlainBash(t *testing.T) {
	for _, text := range []string{
		"touch a b\nshopt -s extglob\necho !(a)\necho $LINENO",
		"f() { shopt -s extglob; }\nf\ncase a in @(a|b)) echo yes;; esac",
		"shopt -s expand_aliases\nalias hi='echo hello'\nhi",
		"set +e\neval '(exit 4)'\necho $?\n(exit 2) | true\necho ${PIPESTATUS[@]}",
		"set -au\n. /dev/null; true &\nwait\n[ -e no ] && . ./no\necho on;",
		"echo a\ncat <<A; cat <<B # c\n1\nA\n2\nB", "true\nf() { cat; } <<E\nx\nE", "true\necho a \\\n", "# only\n# comments",
		"echo a\nexit\n) data (", "op=+\necho $((1 $op 2))\necho b # c", "shopt -s extglob\nop=+\necho $((1 $op 2)) @(a)",
		"true\ncat <<E\nno end", "echo '((a) b)'\n! ! true\ncat <<$x\n((c) d)\n$x", "echo 'time ! x'\ntrap 'echo bye' EXIT",
		"for ((i=0, j=5; i<3; i++)); do ((i % 2)) || echo $i $j; done\nfor ((;;)); do break; done",
		"declare -A n; k='a b'\n((++n[$k])); (( (n[$k] += 2) > 1 )); echo ${n[$k]}\n[[ $u -eq 0 && ! ${#k} -lt 3 ]] && echo y",
		"m=08\n[[ $m -gt 1 ]] 2>/dev/null || echo no\n((m)) 2>/dev/null || echo no",
		"x=1; f() { local -r x=$(echo \"$x  *\") y=$x \\\n z w=~ e=; echo \"$x,$y,$z,$w,$LINENO\"; }\nf; echo $x",
		"export A=$(yes | head -1)$(echo b) B+=c\nenv | grep -e ^[AB]= -e ^verge_ | sort",
		"export A=$(false) || true\nf() { local a=1 s=$? b=$(true); echo $s; }\nfalse || f\ndeclare -a l=($(echo a b)); echo ${l[1]}",
		"if ! (exit 3); then echo ${PIPESTATUS[0]}; fi\nfalse && ! true\ntrue && ! true || echo or",
		"echo `echo \\`export A=$(echo a); ! false; echo $A\\``\necho b", "echo a\r\necho b\r\n",
		strings.Repeat(":\n", 20*longestGroup) + "echo $LINENO",
	} {
		wantAsInPlainBash(t, text)
	}
}
