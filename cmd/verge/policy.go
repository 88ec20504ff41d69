package main

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/api"
)

func policyCommand() *cobra.Command {
	return group("policy", "List, swap and roll back the gateway's policy", "  verge policy use thrift\n  verge policy rollback",
		clientCommand(&cobra.Command{
			Use: "list", Short: "List the active policy and those before it", Args: cobra.NoArgs, Example: "  verge policy list",
		}, func(c *call) error {
			list, err := c.Policies(c.ctx)
			return show(c, list, err, printPolicies)
		}),
		clientCommand(&cobra.Command{
			Use: "use POLICY", Short: "Check a policy and swap it in, with no pause in the work", Args: cobra.ExactArgs(1),
			Long:              "Check a policy and swap it in, with no pause in the work. POLICY is " + policyHelp + ".",
			Example:           "  verge policy use thrift\n  verge policy use ./policy.wasm",
			ValidArgsFunction: cobra.FixedCompletions(policies.BuiltIn(), cobra.ShellCompDirectiveDefault),
		}, func(c *call) error {
			source, err := policies.Read(c.args[0])
			if err != nil {
				return err
			}
			source.Name = filepath.Base(source.Name)
			active, err := c.UsePolicy(c.ctx, source)
			return show(c, active, err, printActive)
		}),
		clientCommand(&cobra.Command{
			Use: "rollback", Short: "Return to the policy before the active one", Args: cobra.NoArgs, Example: "  verge policy rollback",
		}, func(c *call) error {
			active, err := c.RollBack(c.ctx)
			return show(c, active, err, printActive)
		}),
	)
}

func printActive(w io.Writer, p *api.Policy) error {
	return printLines(w, fmt.Sprintf("The active policy is %s (%s, version %s).", p.Name, p.Kind, p.Version))
}
