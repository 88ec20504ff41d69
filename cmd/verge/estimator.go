package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/models"
	"github.com/verge-runtime/verge/models/bundle"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/trainer/lstm"
)

const (
	exampleEstimator = "example"
	noEstimator      = "none"
	historyHelp      = "A HISTORY is what verge history prints, a WfFormat execution or a Nextflow trace."
)

// group is a command that only holds others.
func group(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: example, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func estimatorCommand() *cobra.Command {
	return group("estimator", "Train, measure and swap the run-time estimator",
		"  verge history > history.jsonl\n  verge estimator train history.jsonl --out estimator\n  verge estimator use estimator",
		estimatorTrainCommand(), evalCommand(),
		clientCommand(&cobra.Command{
			Use: "use DIR", Short: "Check a trained estimator and swap it in; or none, to go on without", Args: cobra.ExactArgs(1),
			Example: "  verge estimator use ./estimator\n  verge estimator use none",
		}, func(c *call) error {
			if c.args[0] == noEstimator {
				active, err := c.DropEstimator(c.ctx)
				return show(c, active, err, printEstimator)
			}
			trained, err := openEstimator(c.args[0], bundle.OpenEstimator)
			if err != nil {
				return err
			}
			active, err := c.UseEstimator(c.ctx, trained)
			return show(c, active, err, printEstimator)
		}),
		clientCommand(&cobra.Command{
			Use: "status", Short: "Show which trained estimator the gateway has", Args: cobra.NoArgs, Example: "  verge estimator status",
		}, func(c *call) error {
			active, err := c.Estimator(c.ctx)
			return show(c, active, err, printEstimator)
		}),
	)
}

func printEstimator(w io.Writer, e *api.Estimator) error {
	if e.Version == "" {
		return printLines(w, "The gateway learns run times by itself, with no trained estimator.")
	}
	return printLines(w, fmt.Sprintf("The trained estimator is version %s, with models of %d types.", e.Version, e.Types))
}

// openEstimator finds a trained estimator by its folder, or the shipped one by its name.
func openEstimator[T any](ref string, open func(fs.FS) (T, error)) (T, error) {
	dir := os.DirFS(ref)
	if ref == exampleEstimator {
		dir = models.ExampleEstimator()
	}
	opened, err := open(dir)
	if err != nil {
		err = fmt.Errorf("estimator %s: %w", ref, err)
	}
	return opened, err
}

func estimatorTrainCommand() *cobra.Command {
	var (
		config    lstm.Config
		out, from string
		asJSON    bool
	)
	cmd := &cobra.Command{
		Use: "train HISTORY... --out DIR", Short: "Train an LSTM for each type of task, and export them to ONNX", Args: cobra.MinimumNArgs(1),
		Long:    "Train an LSTM for each type of task, and export them to ONNX.\n\n" + historyHelp,
		Example: "  verge estimator train history.jsonl --out estimator\n  verge estimator train new-rows.jsonl --from estimator --out estimator",
	}
	cmd.Flags().StringVar(&out, "out", "", "`folder` for the estimator")
	cmd.Flags().StringVar(&from, "from", "", "go on from the estimator in this `folder`; the histories need hold only new rows")
	cmd.Flags().IntVar(&config.Epochs, "epochs", lstm.DefaultEpochs, "passes over each type's rows, of at most 200 rows each")
	cmd.Flags().Uint64Var(&config.Seed, "seed", 1, "the same seed gives the same result")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	_ = cmd.MarkFlagRequired("out") // fails only for an unknown flag
	cmd.RunE = func(cmd *cobra.Command, files []string) (err error) {
		if config.Epochs < 1 || config.Epochs > 100_000 {
			return errors.New("--epochs must be from 1 to 100000")
		}
		if from != "" {
			if config.From, err = openEstimator(from, bundle.OpenEstimator); err != nil {
				return err
			}
		}
		s, err := config.Train(cmd.Context(), formats.ReadHistories(files...), out)
		return show(&call{cmd: cmd, asJSON: asJSON}, s, err, func(w io.Writer, s *lstm.Summary) error {
			return printLines(w, fmt.Sprintf("Trained %d types on %d rows, and kept %d as they were. The estimator is in %s.", s.Trained, s.Rows, s.Kept, out))
		})
	}
	return cmd
}
