package api

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The linter sees only direct imports.
func TestItLinksOnlyPlainTypes(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}").Output()
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"github.com/verge-runtime/verge/policies/info", "github.com/verge-runtime/verge/runtime/api"}
	if got := strings.Fields(string(out)); !slices.Equal(got, want) {
		t.Errorf("it links %v, want only %v", got, want)
	}
}
