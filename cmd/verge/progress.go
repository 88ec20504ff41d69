package main

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/verge-runtime/verge/trainer"
)

// progress shows training as a bar on a terminal, and as a line each tenth elsewhere.
type progress struct {
	cmd    *cobra.Command
	bar    *progressbar.ProgressBar
	tenths int
}

func newProgress(cmd *cobra.Command) *progress {
	p := &progress{cmd: cmd}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		p.bar = progressbar.NewOptions(100, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetPredictTime(false))
	}
	return p
}

func (p *progress) show(now trainer.Progress) {
	text := fmt.Sprintf("%-6s %5.2f × floor %5.1f%% met", now.Phase, now.EnergyOverFloor, 100*now.DeadlineHitRate)
	if p.bar != nil {
		p.bar.Describe(text)
		_ = p.bar.Set(int(100 * now.Done)) // training goes on without its bar
	} else if tenths := int(10 * now.Done); tenths > p.tenths {
		p.tenths = tenths
		p.cmd.PrintErrf("%3.0f%% %s, %d steps\n", 100*now.Done, text, now.Steps)
	}
}

func (p *progress) close() {
	if p.bar != nil {
		p.cmd.PrintErrln()
	}
}
