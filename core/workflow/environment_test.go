package workflow

import (
	"fmt"
	"strings"
	"testing"
)

func TestReferencesToKnownVariablesAreExpandedOnce(t *testing.T) {
	w := &Workflow{Params: Literals("SITE=default"), Env: Literals("SITE=overridden", "FIRST=<$SITE>")}
	for written, want := range map[string]string{
		"$FIRST ${FIRST}x $FIRSTx": "<$HOME> <$HOME>x $FIRSTx",
		"$HOME/bin":                "/home/bin",
		"$LATER $V ${SITE:-x} $1":  "$LATER $V ${SITE:-x} $1",
		"$$HOME $$none 5$ ${":      "$HOME $$none 5$ ${",
	} {
		var env Environment
		err := env.Set(append(Literals("HOME=/home"), w.Variables([]string{"SITE=$HOME"}, Literals("V="+written, "LATER=x"))...)...)
		if got := env.values["V"]; err != nil || got != want {
			t.Errorf("%q: got %q and %v, want %q", written, got, err, want)
		}
	}
}

func TestVariablesThatDoubleAreRefusedByName(t *testing.T) {
	w := &Workflow{Env: Literals("V0=0123456789")}
	for i := range 100 {
		w.Env = append(w.Env, Literals(fmt.Sprintf("V%d=$V%d$V%[2]d", i+1, i))...)
	}
	if err := w.CheckVariables(nil); err == nil || !strings.Contains(err.Error(), "V14 is longer") {
		t.Errorf("got %v", err)
	}
}
