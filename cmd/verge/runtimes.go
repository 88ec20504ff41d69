package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/formats"
)

// runtimeFlags give run times to the tasks whose files have none.
type runtimeFlags struct {
	each      time.Duration
	histories []string
	learned   *estimator.Auto
}

func (f *runtimeFlags) register(cmd *cobra.Command) {
	f.each = workflow.DefaultRuntimeS * time.Second
	cmd.Flags().Var(durationFlag(&f.each), "runtime", "the run time of tasks that have none")
	cmd.Flags().StringArrayVar(&f.histories, "history", nil, "take those from this history `file` instead, by type; may be repeated")
}

// fill does so, and says what it and the file's reader have assumed.
func (f *runtimeFlags) fill(cmd *cobra.Command, file string, workflows []*workflow.Workflow) error {
	if f.learned == nil {
		f.learned = estimator.NewAuto()
		for row, err := range formats.ReadHistories(f.histories...) {
			if err != nil {
				return err
			}
			f.learned.Learn(row)
		}
	}
	learned, assumed, chosen := 0, 0, cmd.Flags().Changed("runtime")
	for _, w := range workflows {
		for _, text := range w.Assumptions {
			cmd.PrintErrf("%s: %s\n", file, text)
		}
		for i := range w.Tasks {
			t := &w.Tasks[i]
			if !t.RuntimeAssumed {
				continue
			}
			estimate := []estimator.Estimate{{P50S: f.each.Seconds()}}
			run := workflow.Run{Type: w.TaskType(i), InputBytes: t.InputBytes, InputSizes: w.InputSizes(i)}
			if f.histories != nil && f.learned.Predict(&run, []workflow.Host{{Speed: 1}}, estimate) {
				learned, t.RuntimeAssumed = learned+1, false
			} else {
				assumed, t.RuntimeAssumed, estimate[0].P50S = assumed+1, !chosen, f.each.Seconds()
			}
			if t.ActualRuntimeS == t.RuntimeS {
				t.ActualRuntimeS = estimate[0].P50S
			}
			t.RuntimeS = estimate[0].P50S
		}
		w.Retime()
	}
	if learned > 0 {
		cmd.PrintErrf("%s: run times taken from the history: %d\n", file, learned)
	}
	if hint := " (--runtime or --history sets that)"; assumed > 0 {
		if chosen {
			hint = ""
		}
		cmd.PrintErrf("%s: tasks with no run time: %d; each is taken to need %g s%s\n", file, assumed, f.each.Seconds(), hint)
	}
	return nil
}
