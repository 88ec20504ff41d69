package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/verge-runtime/verge/estimator"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/trainer/lstm"
)

const autoMethod = "auto"

type evalFlags struct {
	method, model, predictions string
	paper                      estimator.PaperSettings
	batch                      float64
	online, asJSON             bool
	seed                       uint64
}

func evalCommand() *cobra.Command {
	var f evalFlags
	cmd := &cobra.Command{
		Use: "eval HISTORY...", Short: "Measure an estimator: predict each row of a history, then learn it", Args: cobra.MinimumNArgs(1),
		Long:    "Measure an estimator: predict each row of a history, then learn it.\n\n" + historyHelp,
		Example: "  verge estimator eval history.jsonl\n  verge estimator eval trace.txt --method two-stage --batch 0.8",
		RunE:    f.run,
	}
	flags, defaults := cmd.Flags(), estimator.DefaultPaperSettings
	flags.StringVar(&f.method, "method", autoMethod, "auto, or the paper's lstm-knn, two-stage or baseline")
	flags.StringVar(&f.model, "model", "", "use the trained estimator in this `folder`; train it on other rows than these")
	flags.BoolVar(&f.online, "lstm", false, "give auto an LSTM that learns as it goes, as lstm-knn has")
	flags.Float64Var(&f.batch, "batch", 0, "learn only this `share` of each type's rows, and score the rest")
	flags.IntVar(&f.paper.Lag, "lag", defaults.Lag, "for lstm-knn: the lag of the time-reversal asymmetry")
	flags.Float64Var(&f.paper.Threshold, "threshold", defaults.Threshold, "for the paper's methods: the correlation with run time that a metric must pass")
	flags.IntVar(&f.paper.Window, "window", defaults.Window, "for the paper's methods: the runs kept of each type")
	flags.Uint64Var(&f.seed, "seed", 1, "of an LSTM that learns as it goes")
	flags.StringVar(&f.predictions, "predictions", "", "write what was predicted for each row to this JSON Lines `file`")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("model", "lstm")
	return cmd
}

func (f *evalFlags) evaluation(cmd *cobra.Command) (*estimator.Evaluation, error) {
	method, given := estimator.Method(f.method), cmd.Flags().Changed
	hasLSTM := method == estimator.LSTMKNN || method == autoMethod
	switch {
	case !hasLSTM && method != estimator.Baseline && method != estimator.TwoStage:
		return nil, fmt.Errorf("there is no method %q: choose auto, lstm-knn, two-stage or baseline", f.method)
	case !hasLSTM && (f.model != "" || f.online):
		return nil, fmt.Errorf("%s has no LSTM, so it takes neither --model nor --lstm", method)
	case method == autoMethod && (given("lag") || given("threshold") || given("window")):
		return nil, errors.New("--lag, --threshold and --window are for the paper's methods; auto has no settings")
	case !(f.batch >= 0 && f.batch < 1):
		return nil, errors.New("--batch must be a share below 1, such as 0.8")
	case f.paper.Lag < 1 || f.paper.Lag >= estimator.Steps || f.paper.Window < 1 || !(f.paper.Threshold >= 0 && f.paper.Threshold <= 1):
		return nil, fmt.Errorf("--lag must be from 1 to %d, --threshold from 0 to 1, and --window at least 1", estimator.Steps-1)
	}
	e := &estimator.Evaluation{Batch: f.batch}
	var forecaster estimator.Forecaster
	if f.model != "" {
		models, err := openModels(f.model)
		if err != nil {
			return nil, err
		}
		forecaster = models
	} else if f.online || method == estimator.LSTMKNN {
		online := lstm.NewOnline(f.seed)
		forecaster, e.Learned = online, online.Learn
	}
	if method == autoMethod {
		auto := estimator.NewAuto()
		auto.Use(forecaster)
		e.Estimator = auto
	} else {
		e.Estimator = estimator.NewPaper(method, f.paper, forecaster)
	}
	return e, nil
}

// openModels loads a trained estimator, and checks it as a gateway would.
func openModels(ref string) (*estimator.Models, error) {
	models, err := openEstimator(ref, estimator.OpenModels)
	if err != nil {
		return nil, err
	}
	if err := models.Check(); err != nil {
		return nil, fmt.Errorf("estimator %s: %w", ref, err)
	}
	return models, nil
}

func (f *evalFlags) run(cmd *cobra.Command, files []string) (err error) {
	e, err := f.evaluation(cmd)
	if err != nil {
		return err
	}
	if f.predictions != "" {
		file, createErr := createOutput(f.predictions, files)
		if createErr != nil {
			return createErr
		}
		out := bufio.NewWriter(file)
		defer func() { err = errors.Join(err, out.Flush(), file.Close()) }()
		e.Predicted = func(estimate *estimator.Estimate) {
			var line struct {
				P50S *float64 `json:"p50_s"`
				P90S *float64 `json:"p90_s"`
			}
			if estimate != nil {
				line.P50S, line.P90S = &estimate.P50S, &estimate.P90S
			}
			_ = printJSON(out, line) // Flush returns the writer's first error
		}
	}
	report, err := e.Run(formats.ReadHistories(files...))
	if err != nil {
		return err
	}
	return show(&call{cmd: cmd, asJSON: f.asJSON}, evalResult{f.method, report}, nil, printEvaluation)
}

// createOutput refuses to write over one of a command's inputs.
func createOutput(path string, inputs []string) (*os.File, error) {
	if existing, err := os.Stat(path); err == nil && existing.Mode().IsRegular() {
		for _, input := range inputs {
			if info, err := os.Stat(input); err == nil && os.SameFile(info, existing) {
				return nil, fmt.Errorf("%s is one of the files to be read, so it will not be written", path)
			}
		}
	}
	return os.Create(path)
}

type evalResult struct {
	Method string `json:"method"`
	*estimator.Report
}

func printEvaluation(w io.Writer, r *evalResult) error {
	figure := func(format string, scale float64, v *float64) string {
		if v == nil {
			return "-"
		}
		return fmt.Sprintf(format, scale**v)
	}
	all := r.Score
	all.Type = "ALL"
	scores := append(r.Types, all)
	err := printTable(w, "TYPE\tROWS\tRAE\tMEDIAN ERROR\tUNDER P90", scores, func(s *estimator.Score) []string {
		return []string{s.Type, strconv.Itoa(s.Rows), figure("%.3f", 1, s.RAE), figure("%.1f%%", 100, s.MedianRelativeError), figure("%.1f%%", 100, s.P90Coverage)}
	})
	if err != nil || all.Memory == nil {
		return err
	}
	return printMemoryScores(w, scores)
}

func printMemoryScores(w io.Writer, scores []estimator.Score) error {
	err := printLines(w, "", "Memory, with in brackets what reserving the largest peak so far would do. A type's first run counts as a miss.")
	scores = slices.DeleteFunc(scores, func(s estimator.Score) bool { return s.Memory == nil })
	return cmp.Or(err, printTable(w, "TYPE\tROWS\tCOVERED\tRESERVED / PEAK\tTHE SAME, BY RUN TIME", scores, func(s *estimator.Score) []string {
		learned, largest := &s.Memory.Learned, &s.Memory.Largest
		return []string{
			s.Type, strconv.Itoa(s.Memory.Rows), fmt.Sprintf("%.1f%% (%.1f%%)", 100*learned.Coverage, 100*largest.Coverage),
			fmt.Sprintf("%.2f (%.2f)", learned.Reserved, largest.Reserved), fmt.Sprintf("%.2f (%.2f)", learned.ReservedOverTime, largest.ReservedOverTime),
		}
	}))
}
