package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/client"
)

func scheduleCommand() *cobra.Command {
	var params []string
	apply := clientCommand(&cobra.Command{
		Use: "apply WORKFLOW", Short: "Keep a workflow and its files, to run at its schedule; it replaces any of the same name", Args: cobra.ExactArgs(1),
		Example: "  verge schedule apply cameras.yaml",
	}, func(c *call) error {
		s, err := readSubmission(c.args[0], params)
		if err != nil {
			return err
		}
		applied, err := c.ApplySchedule(c.ctx, s)
		return show(c, applied, err, printSchedule)
	})
	apply.Flags().StringArrayVar(&params, "param", nil, paramHelp)
	change := func(verb, short string, do func(*client.Client, context.Context, string) (api.Schedule, error), print func(io.Writer, *api.Schedule) error) *cobra.Command {
		return clientCommand(&cobra.Command{Use: verb + " NAME", Short: short, Args: cobra.ExactArgs(1), Example: "  verge schedule " + verb + " cameras"}, func(c *call) error {
			changed, err := do(c.Client, c.ctx, c.args[0])
			return show(c, changed, err, print)
		})
	}
	return group("schedule", "Run workflows at set times", "  verge schedule apply cameras.yaml\n  verge schedule list", apply,
		clientCommand(&cobra.Command{
			Use: "list", Short: "List the schedules, and the runs that they have missed", Args: cobra.NoArgs, Example: "  verge schedule list",
		}, func(c *call) error {
			list, err := c.Schedules(c.ctx)
			return show(c, list, err, printSchedules)
		}),
		change("pause", "Start no more of its runs", (*client.Client).PauseSchedule, printSchedule),
		change("resume", "Go on from its next run", (*client.Client).ResumeSchedule, printSchedule),
		change("delete", "Remove it; runs under way go on", (*client.Client).DeleteSchedule, func(w io.Writer, s *api.Schedule) error {
			return printLines(w, s.Name+" is deleted.")
		}),
	)
}

func nextRun(s *api.Schedule) string {
	if s.Paused {
		return "paused"
	}
	return s.NextAt.Local().Format(time.DateTime + " MST") // it stands beside the schedule's own zone
}

func printSchedule(w io.Writer, s *api.Schedule) error {
	if s.Paused {
		return printLines(w, s.Name+" is paused.")
	}
	return printLines(w, fmt.Sprintf("%s runs next at %s.", s.Name, nextRun(s)))
}

func printSchedules(w io.Writer, list *api.Schedules) error {
	err := printTable(w, "NAME\tCRON\tTIME ZONE\tNEXT\tSTARTED\tMISSED\tLAST RUN", list.Schedules, func(s *api.Schedule) []string {
		return []string{s.Name, s.Cron, s.TimeZone, nextRun(s), strconv.FormatInt(s.Started, 10), strconv.FormatInt(s.Missed, 10), cmp.Or(s.LastID, "-")}
	})
	const shown = 3
	for _, s := range list.Schedules {
		for _, gap := range s.Gaps[max(len(s.Gaps)-shown, 0):] {
			err = cmp.Or(err, printLines(w, fmt.Sprintf("%s missed %d from %s to %s: %s", s.Name, gap.Runs, formatTime(gap.First), formatTime(gap.Last), gap.Reason)))
		}
	}
	return err
}
