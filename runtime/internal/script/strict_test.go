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

func TestScriptsThatDoNotFailRunAsInPlainBash(t *testing.T) {
	for _, text := range []string{
		"touch a b\nshopt -s extglob\necho !(a)\necho $LINENO",
		"f() { shopt -s extglob; }\nf\ncase a in @(a|b)) echo yes;; esac",
		"shopt -s expand_aliases\nalias hi='echo hello'\nhi",
		"set +e\neval '(exit 4)'\necho $?\n(exit 2) | true\necho ${PIPESTATUS[@]}",
		"set -au\n. /dev/null; true &\nwait\n[ -e no ] && . ./no\necho on;",
		"echo a\ncat <<A; cat <<B # c\n1\nA\n2\nB", "true\nf() { cat; } <<E\nx\nE", "true\necho a \\\n", "# only\n# comments",
		"echo a\nexit\n) data (", "op=+\necho $((1 $op 2))\necho b # c", "shopt -s extglob\nop=+\necho $((1 $op 2)) @(a)",
		"true\ncat <<E\nno end", "echo 'time ! x'\ntrap 'echo bye' EXIT",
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
		plain := exec.Command("bash", "-c", text)
		plain.Dir = t.TempDir()
		want, _ := plain.CombinedOutput()
		if output, status := run(t, text); status != 0 || output != strings.TrimSpace(string(want)) {
			t.Errorf("%.200q: status %d; it printed %q, want %q", text, status, output, want)
		}
	}
}
