package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/internal/datadir"
	"github.com/verge-runtime/verge/runtime/internal/runner"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

// record is what the agent keeps of an attempt, for its own next start and the gateway's.
// It need not be flushed: without it the attempt counts as interrupted, which is safe.
type record struct {
	Process runner.Handle `json:"process"`
	Answer  *wire.Answer  `json:"answer,omitzero"`
}

const recordSuffix = ".attempt"

func readRecord(path string) (r record, found bool) {
	data, err := os.ReadFile(path)
	if json.Unmarshal(data, &r) != nil {
		r = record{}
	}
	return r, err == nil
}

func (r record) write(path string) error {
	f, err := durable.Create(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	return errors.Join(json.MarshalWrite(f, r, jsontext.AllowInvalidUTF8(true)), f.Close())
}

// clearUp ends what an earlier agent has left running.
func (a *agent) clearUp() {
	for _, workflow := range datadir.List(a.files.root) {
		entries, _ := os.ReadDir(a.files.folder(workflow)) // what cannot be listed cannot be helped
		for _, e := range entries {
			if key, isRecord := strings.CutSuffix(e.Name(), recordSuffix); isRecord {
				if r, _ := readRecord(filepath.Join(a.files.folder(workflow), e.Name())); r.Answer == nil {
					a.exec.Recover(r.Process, key)
				}
			}
		}
	}
	a.dir.ClearWork()
}

// attempt runs a command at most once, however often it is ordered.
func (a *agent) attempt(ctx context.Context, o *wire.Order) *wire.Answer {
	base := filepath.Join(a.files.folder(o.Workflow), o.Key)
	log := &logShipper{agent: a, key: o.Key, path: base + ".log"}
	defer log.ship(a.talking, true)
	if r, found := readRecord(base + recordSuffix); found || o.Run == nil {
		return cmp.Or(r.Answer, &wire.Answer{Error: errStopping.Error(), Interrupted: true})
	}
	a.files.cache.read(o.Run.Inputs, 1)
	defer a.files.cache.read(o.Run.Inputs, -1)
	if missing := a.files.missing(o.Workflow, o.Run.Inputs...); missing != nil {
		return &wire.Answer{Missing: missing}
	}
	var r record
	held := 0
	attempt := &runner.Attempt{
		ID: o.Key, Command: o.Run.Command, Env: o.Run.Env, Secrets: o.Run.Secrets, Timeout: wire.Duration(o.Run.TimeoutS), Log: log.path,
		Inputs: a.files.resolve(o.Workflow, o.Run.Inputs), Outputs: a.files.resolve(o.Workflow, o.Run.Outputs),
		Started: func(p runner.Handle) error {
			r.Process = p
			if err := r.write(base + recordSuffix); err != nil {
				return err
			}
			if receipt, err := a.report(ctx, &wire.Report{Key: o.Key, Started: &p}); err != nil || receipt.Refused {
				return cmp.Or(err, errRecalled)
			}
			held = a.hold(o.Run.Cores)
			return nil
		},
	}
	stopShipping := log.follow(ctx)
	result := a.exec.Run(ctx, attempt)
	a.hold(-held)
	stopShipping()
	if result.Err == nil && len(attempt.Outputs) > 0 {
		if err := durable.Sync(a.files.root); err != nil {
			result.Err = fmt.Errorf("flushing its outputs: %w", err)
		}
	}
	r.Answer = &wire.Answer{
		Interrupted: errors.Is(result.Err, errStopping) || errors.Is(result.Err, errRecalled),
		ExitCode:    result.ExitCode, RuntimeS: result.Runtime.Seconds(), InputBytes: result.InputBytes, OutputBytes: result.OutputBytes, Usage: result.Usage,
	}
	if result.Err != nil {
		r.Answer.Error = result.Err.Error()
	}
	if err := r.write(base + recordSuffix); err != nil {
		a.Log.Warn("recording an attempt", "error", err)
	}
	return r.Answer
}

func (a *agent) hold(cores int) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.load.hold(cores)
	return cores
}

// logShipper copies an attempt's log to the gateway as it grows.
type logShipper struct {
	*agent
	key, path string
	sent      int64
}

func (l *logShipper) follow(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for pause(ctx, 500*time.Millisecond) {
			l.ship(ctx, false)
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// ship sends what is new. At the end it asks even if nothing is, as a gateway that has
// lost power may have less than it was sent.
func (l *logShipper) ship(ctx context.Context, last bool) {
	f, err := os.Open(l.path)
	if err != nil {
		return // nothing has been printed
	}
	defer f.Close()
	for asked := !last; ; asked = true {
		data, _ := io.ReadAll(io.NewSectionReader(f, l.sent, wire.InlineBytes)) // what cannot be read is left out
		if len(data) == 0 && asked {
			return
		}
		receipt, err := l.report(ctx, &wire.Report{Key: l.key, Log: &wire.Log{Offset: l.sent, Data: data}})
		if err != nil || receipt.Refused || receipt.LogBytes == l.sent {
			return
		}
		l.sent = receipt.LogBytes
	}
}
