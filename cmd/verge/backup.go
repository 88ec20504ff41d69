package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/verge-runtime/verge/runtime/gateway"
)

// folderCommand is for a command that works on a gateway's data folder, and not only through its API.
func folderCommand(cmd *cobra.Command, run func(c *call, dataDir string) error) *cobra.Command {
	c := &call{cmd: cmd}
	dataDir := cmd.Flags().String("data", "", "the gateway's data `folder`")
	cmd.Flags().BoolVar(&c.asJSON, "json", false, "print JSON")
	_ = cmd.MarkFlagRequired("data") // fails only for an unknown flag
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c.ctx, c.args = cmd.Context(), args
		return run(c, *dataDir)
	}
	return cmd
}

func repairCommand() *cobra.Command {
	return folderCommand(&cobra.Command{
		Use: "repair --data DIR", Short: "Rebuild a stopped gateway's damaged database from the records that can be read", Args: cobra.NoArgs,
		Example: "  sudo verge repair --data /var/lib/verge",
	}, func(c *call, dataDir string) error {
		repaired, err := gateway.Repair(dataDir)
		return show(c, repaired, err, printRepaired)
	})
}

func printRepaired(w io.Writer, r *gateway.Repaired) error {
	lines := []string{fmt.Sprintf("Kept %d records.", r.Records)}
	if len(r.Damaged) > 0 {
		lines = append(lines, "These tables may have lost some: "+strings.Join(r.Damaged, ", ")+".",
			"Start the gateway, and check `verge status`, `verge nodes`, `verge schedule list` and `verge policy list`.")
	}
	if r.SetAside != "" {
		lines = append(lines, "The old database is in "+r.SetAside+".")
	}
	return printLines(w, lines...)
}
