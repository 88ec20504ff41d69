package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	sdk "github.com/verge-runtime/verge"
	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/models/signed"
	"github.com/verge-runtime/verge/policies"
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

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use: "keygen FILE", Short: "Make a key to sign bundles with, and FILE.pub for gateways to trust", Args: cobra.ExactArgs(1),
		Example: "  verge policy keygen release.key",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := signed.NewKey(args[0]); err != nil {
				return err
			}
			return printLines(cmd.OutOrStdout(), fmt.Sprintf("Keep %s secret. Start gateways with --trust %[1]s.pub.", args[0]))
		},
	}
}

func packCommand() *cobra.Command {
	var keyFile, estimatorRef, out string
	var serial int64
	cmd := &cobra.Command{
		Use: "pack POLICY --key FILE --out FILE", Short: "Sign a policy, and perhaps an estimator, as one bundle for many gateways", Args: cobra.ExactArgs(1),
		Example: "  verge policy pack ./policy --estimator ./estimator --key release.key --out site.verge", ValidArgsFunction: completePolicy,
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "the private key's `file`")
	cmd.Flags().StringVar(&estimatorRef, "estimator", "", "a trained estimator's `folder`")
	cmd.Flags().StringVar(&out, "out", "", "the bundle's `file`, which is replaced whole")
	cmd.Flags().Int64Var(&serial, "serial", 0, "gateways take only a higher one than they have (default: the time, in milliseconds)")
	_, _ = cmd.MarkFlagRequired("key"), cmd.MarkFlagRequired("out") // they fail only for an unknown flag
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, keyErr := signed.ReadPrivateKey(keyFile)
		source, err := readPolicy(args[0])
		var estimator *bundle.Estimator
		if err = cmp.Or(keyErr, err); err == nil && estimatorRef != "" {
			estimator, err = openEstimator(estimatorRef, bundle.OpenEstimator)
		}
		if err != nil {
			return err
		} else if old, err := policies.Read(out); fileExists(out) && (err != nil || !old.Signed) {
			return fmt.Errorf("%s is not a bundle, so it will not be replaced", out)
		}
		p := &signed.Policy{Serial: cmp.Or(serial, time.Now().UnixMilli()), Name: source.Name, Module: source.Module, Bundle: source.Bundle}
		f, err := os.Create(out + ".partial")
		if err != nil {
			return err
		}
		defer os.Remove(f.Name())
		if err := cmp.Or(signed.Write(f, key, p, estimator), f.Close()); err != nil {
			return err
		} else if err := os.Rename(f.Name(), out); err != nil {
			return err
		}
		return printLines(cmd.OutOrStdout(), fmt.Sprintf("%s holds %s, with serial %d.", out, p.Name, p.Serial))
	}
	return cmd
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
