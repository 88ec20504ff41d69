package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/formats/vergeyaml"
)

func convertCommand() *cobra.Command {
	var runtimes runtimeFlags
	var out string
	cmd := &cobra.Command{
		Use: "convert WORKFLOW", Short: "Write a WfFormat, DAX or Pegasus workflow as Verge YAML", Args: cobra.ExactArgs(1),
		Long: "Write a WfFormat, DAX or Pegasus workflow as Verge YAML, which simulates just as the original does.\n" +
			"Commands are not carried over: give each task a run before you submit it.",
		Example: "  verge convert montage.json > montage.yaml\n  verge convert diamond.dax --history history.jsonl --out diamond.yaml",
	}
	runtimes.register(cmd)
	cmd.Flags().StringVarP(&out, "out", "o", "", "write to this `file`, not to standard output")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		text, err := convert(cmd, args[0], &runtimes)
		if err == nil {
			err = spare(out, slices.Concat(args, runtimes.histories))
		}
		if err != nil {
			return err
		} else if out != "" {
			return os.WriteFile(out, text, 0o644)
		}
		_, err = cmd.OutOrStdout().Write(text)
		return err
	}
	return cmd
}

func convert(cmd *cobra.Command, file string, runtimes *runtimeFlags) ([]byte, error) {
	data, err := formats.ReadFile(file)
	if err != nil {
		return nil, err
	}
	workflows, err := formats.ParseWorkflows(file, data)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(workflows, func(w *workflow.Workflow) bool { return w.ImportedFrom == "" }) {
		if runtimes.histories != nil || cmd.Flags().Changed("runtime") {
			return nil, fmt.Errorf("%s is Verge YAML already; give --runtime and --history to verge sim instead", file)
		}
		cmd.PrintErrf("%s is Verge YAML already, so it is written as it is.\n", file)
		return formats.Text(file, data)
	}
	var text bytes.Buffer
	err = runtimes.fill(cmd, file, workflows)
	for _, w := range workflows {
		fmt.Fprintf(&text, "# Converted from %q.\n", w.ImportedFrom)
		err = cmp.Or(err, vergeyaml.WriteWorkflow(&text, w))
	}
	return text.Bytes(), err
}

// spare refuses to let an output replace one of the inputs.
func spare(output string, inputs []string) error {
	target, _ := os.Stat(output)
	for _, input := range inputs {
		if info, _ := os.Stat(input); os.SameFile(info, target) {
			return fmt.Errorf("%s is an input, so it will not be replaced", output)
		}
	}
	return nil
}
