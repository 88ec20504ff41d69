package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

func exportCommand() *cobra.Command {
	out, within, mostTasks := "", 7*24*time.Hour, 0
	cmd := clientCommand(&cobra.Command{
		Use: "export --out DIR", Short: "Write the gateway's cluster and its recent workflows as files for sim and train", Args: cobra.NoArgs,
		Example: "  verge export --out week\n  verge sim week/workflows.yaml --cluster week/cluster.yaml --policy default,eft",
	}, func(c *call) error {
		if mostTasks < 1 {
			return errors.New("--max-tasks must be at least 1")
		}
		nodes, nodesErr := readAll(c.ExportCluster(c.ctx))
		workflows, err := readAll(c.ExportWorkflows(c.ctx, within, mostTasks))
		if err = cmp.Or(nodesErr, err); err == nil && len(workflows) == 0 {
			err = fmt.Errorf("no workflow of the last %v has run to its end within --max-tasks", within)
		}
		if err != nil {
			return err
		}
		var written struct {
			Cluster   string `json:"cluster"`
			Workflows string `json:"workflows"`
		}
		written.Cluster, written.Workflows = filepath.Join(out, "cluster.yaml"), filepath.Join(out, "workflows.yaml")
		const mark = "# From verge export.\n"
		for _, path := range []string{written.Cluster, written.Workflows} {
			if old, err := os.ReadFile(path); err == nil && !strings.HasPrefix(string(old), mark) {
				return fmt.Errorf("%s is not from an export, so it will not be replaced", path)
			}
		}
		err = cmp.Or(os.MkdirAll(out, 0o755), os.WriteFile(written.Cluster, append([]byte(mark), nodes...), 0o644), os.WriteFile(written.Workflows, append([]byte(mark), workflows...), 0o644))
		if err != nil || c.asJSON {
			return cmp.Or(err, printJSON(c.cmd.OutOrStdout(), written))
		}
		return printLines(c.cmd.OutOrStdout(), written.Cluster, written.Workflows)
	})
	cmd.Flags().StringVar(&out, "out", "", "`folder` for cluster.yaml and workflows.yaml")
	cmd.Flags().Var(durationFlag(&within), "since", "how far back to go")
	cmd.Flags().IntVar(&mostTasks, "max-tasks", 200_000, "take only the newest workflows, up to this many tasks")
	_ = cmd.MarkFlagRequired("out") // fails only for an unknown flag
	return cmd
}
