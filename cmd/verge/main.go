// Command verge places the tasks of workflows on edge boxes and in the cloud, to
// meet deadlines on the least energy.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // for schedules, on a box that has none

	"github.com/spf13/cobra"
)

// version is set when a release is built.
var version = "dev"

func main() {
	root := &cobra.Command{
		Use:           "verge",
		Short:         "Place workflows on edge boxes and in the cloud, to meet deadlines on the least energy",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(simCommand(), trainCommand(), validateCommand(), convertCommand(), schemaCommand(), runCommand(), serveCommand(), agentCommand(), submitCommand(), statusCommand(), logsCommand(),
		cancelCommand(), retryCommand(), scheduleCommand(), fetchCommand(), historyCommand(), explainCommand(), exportCommand(), nodesCommand(), policyCommand(), estimatorCommand(), doctorCommand())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "verge:", err)
		os.Exit(1)
	}
}

// interruptible returns a context that ends at the first Ctrl-C or SIGTERM. The
// second one ends the program at once.
func interruptible(cmd *cobra.Command) context.Context {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), signals...)
	context.AfterFunc(ctx, stop)
	return ctx
}
