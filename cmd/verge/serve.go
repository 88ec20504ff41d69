package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/gateway"
	"github.com/verge-runtime/verge/runtime/server"
)

type serveFlags struct {
	config            gateway.Config
	access            server.Access
	listen            string
	cluster, logLevel string
	logJSON           bool
	grace             time.Duration
}

func serveCommand() *cobra.Command {
	f := serveFlags{config: gateway.Defaults(), grace: 10 * time.Second}
	cmd := &cobra.Command{
		Use:     "serve --data DIR",
		Short:   "Run the gateway",
		Example: "  verge serve --data /var/lib/verge\n  verge serve --data data --cluster site.yaml --listen 0.0.0.0:7411",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	flags, c := cmd.Flags(), &f.config
	flags.StringVar(&c.DataDir, "data", "", "`folder` for all that the gateway keeps; its token is in the file named token")
	flags.StringVar(&f.listen, "listen", api.DefaultAddress, "`address` to listen on; any but loopback is TLS only")
	flags.StringVar(&f.cluster, "cluster", "", "cluster `file` (default: this machine alone)")
	flags.StringVar(&c.Policy, "policy", "", policyHelp+"; given again unchanged, it does not undo a swap")
	flags.StringVar(&f.access.CertFile, "tls-cert", "", "certificate `file`, in place of a generated one")
	flags.StringVar(&f.access.KeyFile, "tls-key", "", "the certificate's key `file`")
	flags.StringVar(&c.TaskUser, "task-user", "", "`user` that tasks run as, when the gateway is root (default nobody)")
	flags.Var(durationFlag(&c.RetainFor), "retain", "remove ended workflows after this much of the gateway's uptime")
	flags.Var(sizeFlag(&c.RetainBytes), "retain-size", "remove the oldest ended workflows beyond this size")
	flags.Var(sizeFlag(&c.Limits.WorkflowBytes), "max-workflow-size", "limit on a workflow's text")
	flags.Var(sizeFlag(&c.Limits.FilesBytes), "max-files-size", "limit on the files sent with a workflow")
	flags.IntVar(&c.Limits.Tasks, "max-tasks", c.Limits.Tasks, "limit on the tasks of a workflow")
	flags.IntVar(&c.Limits.QueuedWorkflows, "max-queued-workflows", c.Limits.QueuedWorkflows, "limit on unfinished workflows")
	flags.IntVar(&c.Limits.QueuedTasks, "max-queued-tasks", c.Limits.QueuedTasks, "limit on the tasks of unfinished workflows")
	flags.Var(durationFlag(&c.MonitorEvery), "monitor-interval", "how often to sample running tasks; with 0, only their totals are kept")
	flags.Var(durationFlag(&f.grace), "grace", "time that running tasks get to finish when the gateway is stopped")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	flags.BoolVar(&f.logJSON, "log-json", false, "log as JSON")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	_ = cmd.MarkFlagRequired("data") // fails only for an unknown flag
	return cmd
}

func (f *serveFlags) configure() (err error) {
	c := &f.config
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.logLevel)); err != nil {
		return fmt.Errorf("--log-level: %q is not debug, info, warn or error", f.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	if c.Log = slog.New(slog.NewTextHandler(os.Stderr, options)); f.logJSON {
		c.Log = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	switch {
	case min(c.Limits.Tasks, c.Limits.QueuedWorkflows, c.Limits.QueuedTasks) < 1:
		return errors.New("each limit must be at least 1")
	case c.RetainFor < time.Second || c.RetainBytes < 1:
		return errors.New("--retain must be at least 1s and --retain-size above 0, or results would go before they could be read")
	case c.MonitorEvery > 0 && c.MonitorEvery < 10*time.Millisecond:
		return errors.New("--monitor-interval must be 0 or at least 10ms")
	case os.Geteuid() == 0:
		c.TaskUser = cmp.Or(c.TaskUser, "nobody")
	case c.TaskUser != "":
		return errors.New("--task-user needs a gateway that runs as root")
	}
	if f.cluster != "" {
		c.Cluster, err = formats.ReadCluster(f.cluster)
	}
	return err
}

func (f *serveFlags) run(cmd *cobra.Command, _ []string) (err error) {
	if err := f.configure(); err != nil {
		return err
	}
	ctx, log := interruptible(cmd), f.config.Log
	endpoint, err := server.Listen(f.listen)
	if err != nil {
		return err
	}
	defer endpoint.Close()
	g, err := gateway.Open(f.config)
	if err != nil {
		return err
	}
	defer func() {
		log.Info("stopping")
		err = errors.Join(err, g.Close(f.grace))
	}()
	token, err := server.Token(f.config.DataDir)
	if err != nil {
		return err
	}
	f.access.DataDir, f.access.StateDir = f.config.DataDir, g.StateDir()
	if err := endpoint.Prepare(f.access); err != nil {
		return err
	}
	if endpoint.Fingerprint != "" {
		log.Info("clients pin this certificate with VERGE_FINGERPRINT", "fingerprint", endpoint.Fingerprint)
	}
	log.Info("ready", "address", endpoint.URL, "tasks_run_as", cmp.Or(f.config.TaskUser, "the gateway's user"))
	g.Start()
	return server.Serve(ctx, endpoint, token, g, &f.config)
}
