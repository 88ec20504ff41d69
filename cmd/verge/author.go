package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	sdk "github.com/verge-runtime/verge"
)

const (
	guestBuild  = "GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o policy.wasm"
	guestModule = "module policy\n\ngo 1.24\n\nrequire github.com/verge-runtime/verge v0.0.0\n\nreplace github.com/verge-runtime/verge => ./sdk\n"
	guestSource = `// A Verge policy. Build it with
//
//	` + guestBuild + `
//
// and try it with: verge policy check policy.wasm
// The columns that it can see are in sdk/core/observation/columns.go.
package main

import (
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/wasm/guest"
)

func init() { guest.Register(place) }

// place takes the least energy, of the nodes that finish nearly as soon as the best one.
func place(o *observation.Observation) int {
	patience := 1.1 * o.Task().BestFinishS
	return guest.Least(o, func(n *observation.Node) float32 {
		if n.FinishS > patience {
			return 1e30
		}
		return n.AddedEnergyJ
	})
}

func main() {}
`
)

func newCommand() *cobra.Command {
	return &cobra.Command{
		Use: "new DIR", Short: "Write a policy in Go, which builds with one command and no download", Args: cobra.ExactArgs(1),
		Example: "  verge policy new mine",
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := args[0]
			if entries, _ := os.ReadDir(dir); len(entries) > 0 {
				return fmt.Errorf("%s is not empty", dir)
			}
			err := os.CopyFS(filepath.Join(dir, "sdk"), sdk.GuestSDK)
			for name, text := range map[string]string{"go.mod": guestModule, "main.go": guestSource, "sdk/go.mod": "module github.com/verge-runtime/verge\n\ngo 1.24\n"} {
				err = cmp.Or(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
			}
			if err != nil {
				return err
			}
			return printLines(cmd.OutOrStdout(), "Edit main.go in "+dir+". Then, in that folder:", "", "  "+guestBuild, "  verge policy check policy.wasm")
		},
	}
}
