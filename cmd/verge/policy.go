package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/api"
)

var completePolicy = cobra.FixedCompletions(policies.BuiltIn(), cobra.ShellCompDirectiveDefault)

func policyCommand() *cobra.Command {
	return group("policy", "Write, check, shadow, sign, swap and roll back policies", "  verge policy check ./mine.wasm\n  verge policy use ./mine.wasm\n  verge policy rollback",
		clientCommand(&cobra.Command{
			Use: "list", Short: "List the active policy, those before it, and the shadow", Args: cobra.NoArgs, Example: "  verge policy list",
		}, func(c *call) error {
			list, err := c.Policies(c.ctx)
			return show(c, list, err, printPolicies)
		}),
		useCommand(),
		clientCommand(&cobra.Command{
			Use: "rollback", Short: "Return to the policy before the active one", Args: cobra.NoArgs, Example: "  verge policy rollback",
		}, func(c *call) error {
			active, err := c.RollBack(c.ctx)
			return show(c, active, err, printActive)
		}),
		clientCommand(&cobra.Command{
			Use: "shadow [POLICY]", Short: "Have a policy watch the live decisions, or with none stop; alone, show how it compares", Args: cobra.MaximumNArgs(1),
			Example: "  verge policy shadow ./mine.wasm\n  verge policy shadow\n  verge policy shadow none", ValidArgsFunction: completePolicy,
		}, shadow),
		checkCommand(), newCommand(), keygenCommand(), packCommand(), replayCommand(),
	)
}

func readPolicy(ref string) (*policies.Source, error) {
	source, err := policies.Read(ref)
	if err == nil && !source.Signed {
		whole, _ := filepath.Abs(ref) // so that "." has a name
		source.Name = filepath.Base(cmp.Or(whole, ref))
	}
	return source, err
}

func useCommand() *cobra.Command {
	var force bool
	cmd := clientCommand(&cobra.Command{
		Use: "use POLICY", Short: "Check a policy and swap it in, with no pause in the work", Args: cobra.ExactArgs(1),
		Long:    "Check a policy as verge policy check does, and swap it in with no pause in the work.\nPOLICY is " + policyHelp + ".",
		Example: "  verge policy use thrift\n  verge policy use ./policy.wasm --force", ValidArgsFunction: completePolicy,
	}, func(c *call) error {
		source, err := readPolicy(c.args[0])
		if err != nil {
			return err
		}
		if !force {
			result, err := checkPolicy(c, source, "")
			if err == nil && len(result.Refusals) > 0 {
				err = cmp.Or(printCheck(c.cmd.ErrOrStderr(), result), refusal(result))
			}
			if err != nil {
				return fmt.Errorf("%w; --force leaves out this check", err)
			}
		}
		if !source.Signed {
			active, err := c.UsePolicy(c.ctx, source)
			return show(c, active, err, printActive)
		}
		list, err := uploadBundle(c, false)
		if err != nil {
			return err
		}
		return show(c, list.Policies[0], nil, printActive)
	})
	cmd.Flags().BoolVar(&force, "force", false, "leave out the check on this machine; the gateway still makes its own")
	return cmd
}

func uploadBundle(c *call, asShadow bool) (api.Policies, error) {
	f, err := os.Open(c.args[0])
	if err != nil {
		return api.Policies{}, err
	}
	defer f.Close()
	return c.UseBundle(c.ctx, f, asShadow)
}

func shadow(c *call) (err error) {
	var list api.Policies
	var source *policies.Source
	if len(c.args) == 0 {
		list, err = c.Policies(c.ctx)
	} else if c.args[0] == "none" {
		list, err = c.DropShadow(c.ctx)
	} else if source, err = readPolicy(c.args[0]); err == nil && source.Signed {
		list, err = uploadBundle(c, true)
	} else if err == nil {
		list, err = c.UseShadow(c.ctx, source)
	}
	return show(c, list.Shadow, err, func(w io.Writer, r **policies.ShadowReport) error { return printLines(w, describeShadow(*r)) })
}

func describeShadow(r *policies.ShadowReport) string {
	if r == nil {
		return "There is no shadow policy."
	}
	text := fmt.Sprintf("The shadow is %s (%s, version %s). Since %s it has agreed on %d of %d decisions.", r.Name, r.Kind, r.Version, formatTime(r.Since), r.Agreed, r.Compared)
	if differed := float64(r.Compared - r.Agreed); differed > 0 {
		text += fmt.Sprintf("\nWhere it differed, its choice would on average add %+.3g J, finish %+.3g s and be %+.3g s late, against the live one.",
			r.EnergyJ/differed, r.FinishS/differed, r.LatenessS/differed)
	}
	if r.Skipped > 0 {
		text += fmt.Sprintf("\nIt was too slow to see %d more.", r.Skipped)
	}
	if r.Faults > 0 {
		text += fmt.Sprintf("\nIt failed on %d more; the last time, %s.", r.Faults, r.LastFault)
	}
	return text
}

func printActive(w io.Writer, p *api.Policy) error {
	return printLines(w, fmt.Sprintf("The active policy is %s (%s, version %s).", p.Name, p.Kind, p.Version))
}
