package dispatch

import (
	"slices"
	"testing"

	"github.com/verge-runtime/verge/core/control"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/wire"
)

func TestAResponseTellsOfABadDiskAheadOfAnyHeartbeat(t *testing.T) {
	r := newRig(t)
	r.do(func() { r.d.Site.SetHealth(control.Health{Disk: control.DiskFull}) })
	r.submit("tasks: [{name: a, run: 'true'}]")
	response := &wire.Response{Error: "it failed", Trouble: control.Trouble{Disk: true, Fault: control.DiskReadOnly}}
	r.report("pi", &wire.Report{Key: r.beginOnPi(), Response: response, Health: control.Health{Disk: control.DiskReadOnly}})
	r.wantSent("run on box")
	if task := r.wantTask(api.Waiting, 1); task.Failures != 0 {
		t.Errorf("it has used %d retries", task.Failures)
	}
}

func TestScriptsAreReadForTheirInterpretersOnceANodeLacksOne(t *testing.T) {
	for text, staysHere := range map[string]bool{
		`tasks: [{name: a, run: "#!/usr/bin/env python3"}]`:                    false,
		`tasks: [{name: a, run: "#!/usr/bin/env python3", env: {PATH: /opt}}]`: true,
		`tasks: [{name: a, run: "#!/usr/bin/env perl"}]`:                       true,
	} {
		r := newRig(t)
		r.do(func() { r.d.Site.SetHealth(control.Health{MissingInterpreters: []string{"python3"}}) })
		r.submit(text)
		if (len(r.local) == 1) != staysHere || len(r.local)+len(r.sent) != 1 {
			t.Errorf("%s: %d run here, and %d on agents", text, len(r.local), len(r.sent))
		}
	}
}

func TestAnAgentsHealthIsBounded(t *testing.T) {
	r := newRig(t)
	h := control.Health{Disk: "on fire", MissingInterpreters: slices.Concat([]string{""}, slices.Repeat([]string{"x"}, 100))}
	r.do(func() { h = r.d.takeHealth(h) })
	if h.Disk != control.DiskUnwritable || len(h.MissingInterpreters) != 16 || h.MissingInterpreters[0] != "x" {
		t.Errorf("it has taken %+v", h)
	}
}
