package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
)

// noSandboxVariable stands for the flag, as in a container's image.
const noSandboxVariable = "VERGE_NO_SANDBOX"

func registerNoSandbox(cmd *cobra.Command, value *bool) {
	cmd.Flags().BoolVar(value, "no-sandbox", os.Getenv(noSandboxVariable) == "1",
		"run tasks without a sandbox: they can then read whatever their user can (also "+noSandboxVariable+"=1)")
}

// serviceFlags are those that the gateway and the agent share.
type serviceFlags struct {
	taskUser, logLevel, secrets string
	logJSON, noSandbox          bool
	grace, monitorEvery         time.Duration
}

func (f *serviceFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.grace, f.monitorEvery = 10*time.Second, time.Second
	flags.StringVar(&f.taskUser, "task-user", "", "`user` that tasks run as, when this runs as root (default nobody)")
	registerNoSandbox(cmd, &f.noSandbox)
	flags.StringVar(&f.secrets, "secrets", "", "`folder` with a file for each secret (default: secrets, in the data folder)")
	flags.Var(durationFlag(&f.monitorEvery), "monitor-interval", "how often to sample running tasks; with 0, only their totals are kept")
	flags.Var(durationFlag(&f.grace), "grace", "time that running tasks get to finish when this is stopped")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	flags.BoolVar(&f.logJSON, "log-json", false, "log as JSON")
}

func (f *serviceFlags) configure() (log *slog.Logger, taskUser string, err error) {
	var level slog.Level
	switch {
	case level.UnmarshalText([]byte(f.logLevel)) != nil:
		return nil, "", fmt.Errorf("--log-level: %q is not debug, info, warn or error", f.logLevel)
	case f.monitorEvery > 0 && f.monitorEvery < 10*time.Millisecond:
		return nil, "", errors.New("--monitor-interval must be 0 or at least 10ms")
	case os.Geteuid() == 0:
		taskUser = cmp.Or(f.taskUser, "nobody")
	case f.taskUser != "":
		return nil, "", errors.New("--task-user needs a process that runs as root")
	}
	options := &slog.HandlerOptions{Level: level}
	if f.logJSON {
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), taskUser, nil
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options)), taskUser, nil
}
