package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/verge-runtime/verge/core/journal"
	"github.com/verge-runtime/verge/core/observation"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/api"
)

func exportCommand() *cobra.Command {
	out, within, mostTasks := "", 7*24*time.Hour, 0
	cmd := clientCommand(&cobra.Command{
		Use: "export --out DIR", Short: "Write the gateway's cluster and its recent workflows as files for sim and train", Args: cobra.NoArgs,
		Example: "  verge export --out week\n  verge sim week/workflows.yaml --cluster week/cluster.yaml --policy default,eft",
	}, func(c *call) error {
		nodes, nodesErr := readAll(c.ExportCluster(c.ctx))
		workflows, err := readAll(c.ExportWorkflows(c.ctx, within, mostTasks))
		if err = cmp.Or(nodesErr, err); err == nil && len(workflows) == 0 {
			err = fmt.Errorf("no workflow of the last %v has ended", within)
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

func explainCommand() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use: "explain ID [TASK]", Short: "Show why a workflow's tasks went where they did", Args: cobra.RangeArgs(1, 2),
		Example: "  verge explain k3v7q2m5x6abcd detect",
	}, func(c *call) error {
		list, err := c.Explain(c.ctx, c.args[0], append(c.args, "")[1])
		return show(c, list, err, printExplanations)
	})
}

func printExplanations(w io.Writer, list *api.Explanations) (err error) {
	if len(list.Placements) == 0 {
		return printLines(w, "No such placement is kept. The gateway keeps the last 4,096 since it started.")
	}
	for _, e := range list.Placements {
		err = cmp.Or(err, printLines(w, fmt.Sprintf("%s: %s (version %s) chose %s, of %d eligible, at %s.", e.Task, e.Policy, e.PolicyVersion, e.Node, e.Eligible, formatTime(e.At))),
			printTable(w, "  NODE\tSTART (s)\tFINISH (s)\tADDED ENERGY\tSLACK (s)", e.Candidates, func(c *api.Candidate) []string {
				slack := "-"
				if c.SlackS != nil {
					slack = fmt.Sprintf("%.2f", *c.SlackS)
				}
				return []string{"  " + c.Node, fmt.Sprintf("%.2f", c.StartS), fmt.Sprintf("%.2f", c.FinishS), humanize.SIWithDigits(float64(c.AddedEnergyJ), 1, "J"), slack}
			}))
		for _, x := range e.Excluded {
			err = cmp.Or(err, printLines(w, fmt.Sprintf("  Not %s: %s.", x.Node, x.Reason)))
		}
		if more := e.ExcludedCount - len(e.Excluded); more > 0 {
			err = cmp.Or(err, printLines(w, fmt.Sprintf("  Nor %d more.", more)))
		}
	}
	return err
}

// agreement counts the placements that one policy made, and on how many another agrees.
type agreement struct {
	Policy     string `json:"recorded_policy"`
	Version    string `json:"recorded_version"`
	Placements int    `json:"placements"`
	Agreed     int    `json:"agreed"`
}

func replayCommand() *cobra.Command {
	var name string
	out := &call{}
	cmd := &cobra.Command{
		Use: "replay JOURNAL", Short: "Feed a gateway's journal to the scheduler, and count the placements that a policy makes the same", Args: cobra.ExactArgs(1),
		Example: "  verge serve --data data --journal journal.jsonl\n  verge policy replay journal.jsonl --policy default",
	}
	cmd.Flags().StringVar(&name, "policy", "", policyHelp)
	cmd.Flags().BoolVar(&out.asJSON, "json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		source, err := policies.Read(choosePolicy(cmd, name))
		if err != nil {
			return err
		}
		p, err := source.Load(policies.UserCacheDir())
		if err != nil {
			return err
		}
		defer p.Close()
		counts, err := replay(args[0], p)
		out.cmd = cmd
		return show(out, counts, err, func(w io.Writer, counts *[]agreement) error {
			return printTable(w, "PLACED BY\tVERSION\tPLACEMENTS\tTHE SAME WITH "+p.Name, *counts, func(a *agreement) []string {
				return []string{a.Policy, a.Version, strconv.Itoa(a.Placements), strconv.Itoa(a.Agreed)}
			})
		})
	}
	return cmd
}

func replay(path string, p *policies.Loaded) ([]agreement, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	decoder, line, counts := jsontext.NewDecoder(bufio.NewReader(f)), 0, []agreement{}
	err = journal.Replay(func() (*journal.Entry, error) {
		line++
		e := &journal.Entry{}
		if err := json.UnmarshalDecode(decoder, e); errors.Is(err, io.ErrUnexpectedEOF) { // the gateway was killed, or is writing
			return nil, io.EOF
		} else if err != nil {
			return nil, err
		}
		return e, nil
	}, func(o *observation.Observation, recorded *journal.Entry) {
		i := slices.IndexFunc(counts, func(a agreement) bool { return a.Policy == recorded.Policy && a.Version == recorded.Version })
		if i < 0 {
			i, counts = len(counts), append(counts, agreement{Policy: recorded.Policy, Version: recorded.Version})
		}
		if node, fault := policies.Decide(p, o); fault == nil && node == recorded.Node {
			counts[i].Agreed++
		}
		counts[i].Placements++
	})
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", path, line, err)
	}
	return counts, nil
}

// openJournal returns what writes a gateway's journal. The one before is kept as PATH.1.
func openJournal(path string) (write func(*journal.Entry), f *os.File, err error) {
	if err := os.Rename(path, path+".1"); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, nil, err
	}
	if f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return nil, nil, err
	}
	encoder := jsontext.NewEncoder(f, jsontext.AllowInvalidUTF8(true))
	return func(e *journal.Entry) {
		_ = json.MarshalEncode(encoder, e, json.OmitZeroStructFields(true)) // a full disk costs the journal, and no more
	}, f, nil
}
