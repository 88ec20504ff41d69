// Command verge places the tasks of workflows on edge boxes and in the cloud, to
// meet deadlines on the least energy.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	root := &cobra.Command{
		Use:           "verge",
		Short:         "Place workflows on edge boxes and in the cloud, to meet deadlines on the least energy",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(simCommand(), trainCommand())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "verge:", err)
		os.Exit(1)
	}
}

// interruptible returns a context that ends at the first Ctrl-C or SIGTERM. The
// second one ends the program at once.
func interruptible(cmd *cobra.Command) context.Context {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx
}

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
