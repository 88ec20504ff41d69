package process

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/verge-runtime/verge/runtime/internal/runner"
)

// hold is a command that holds so many megabytes, and then runs some Perl.
func hold(megabytes int, then string) string {
	return fmt.Sprintf(`perl -e '$| = 1; vec($x, %d, 8) = 1; %s'`, megabytes*1e6, then)
}

func (r *rig) runLimited(command string, limitBytes int64) (runner.Result, string) {
	r.driver().Limits = claimLimits()
	a := r.attempt(command)
	a.Memory.LimitBytes = limitBytes
	return r.run(a)
}

func TestLimitsOnMemoryKillAndGiveThePeak(t *testing.T) {
	want := regexp.MustCompile(`^it passed its memory_limit of 40.0 MB, with a peak of \d+(\.\d)? MB$`)
	withAndWithoutSandbox(t, func(r *rig) {
		for _, command := range []string{
			hold(80, "sleep 1000"),
			hold(200, "") + " || true",
			"for i in 1 2 3; do (setsid " + hold(20, "sleep 1000") + " &); done; sleep 1000",
		} {
			result, _ := r.runLimited(command, 40e6)
			if !want.MatchString(fmt.Sprint(result.Err)) || slices.Max(result.Usage["peak_rss_mb"]) < 40 {
				r.Errorf("%s: it ended with %v, and used %v", command, result.Err, result.Usage)
			}
		}
	})
}

func TestLimitsOnMemoryCountSharedPagesOnceAndFilesNever(t *testing.T) {
	r := newRig(t).sandboxed()
	r.check(os.WriteFile(filepath.Join(r.shared, "big"), make([]byte, 100e6), 0o644))
	for _, command := range []string{
		hold(25, "fork; fork; select undef, undef, undef, 0.3; wait; wait"),
		`perl -e 'open F, "<:mmap", "$ENV{SHARED}/big" or die; while (read F, $x, 1e6) { select undef, undef, undef, 0.003 }'`,
		`perl -e 'open F, "<:mmap", "$ENV{SHARED}/big" or die; 1 while read F, $x, 1e6'`,
	} {
		if result, log := r.runLimited(command, 60e6); result.Err != nil {
			t.Errorf("%s: it ended with %v and %q", command, result.Err, log)
		}
	}
}

func TestLimitsOnProcessesKillOnlyTheTaskThatForks(t *testing.T) {
	withAndWithoutSandbox(t, func(r *rig) {
		limits := measureLimits()
		limits.budget.Processes = 40
		r.driver().Limits = limits
		ctx, cancel := context.WithCancel(r.Context())
		calm := r.start(ctx, r.attempt("echo begun; sleep 1000"))
		result, _ := r.run(r.attempt("for i in {1..25}; do sleep 1000 & done; wait"))
		if !regexp.MustCompile(`killed with 2\d processes .* may have 20$`).MatchString(fmt.Sprint(result.Err)) || len(calm) > 0 {
			r.Errorf("it ended with %v, and so did %d others", result.Err, len(calm))
		}
		cancel()
		<-calm
	})
}

func TestLimitsHaveTheKernelKillTasksFirst(t *testing.T) {
	r := newRig(t).sandboxed()
	r.driver().Limits = claimLimits()
	for _, c := range []struct {
		reservedBytes int64
		want          string
	}{{0, "1000"}, {claimLimits().budget.TotalBytes, "300"}, {0, "1000"}} {
		a := r.attempt("cat /proc/self/oom_score_adj")
		a.Memory.ReservedBytes = c.reservedBytes
		if _, log := r.run(a); log != c.want {
			t.Errorf("with %d bytes reserved, its adjustment is %s", c.reservedBytes, log)
		}
	}
}
