package main

import (
	"strings"
	"testing"

	"github.com/verge-runtime/verge/runtime/client"
)

func TestParamsReachTheGatewayUpToTheirLimits(t *testing.T) {
	r := serve(t)
	path := r.write("w.yaml", "params: {A: a, B: b, C: c, D: d, E: e, F: f, G: g, H: h, I: i}\ntasks: [{name: t, run: 'echo ${#A} ${#H}'}]")
	submit := func(names string, bytes int) (string, error) {
		args := []string{"submit", path, "--data", r.data}
		for _, name := range names {
			args = append(args, "--param", string(name)+"="+strings.Repeat("/", bytes)) // each is three bytes in a URL
		}
		return try(args...)
	}
	id := strings.TrimSpace(must(submit("ABCDEFGH", 130_000)))
	r.ends(id, "succeeded: t succeeded 1")
	contains(t, r.cli("logs", id), "130000 130000")
	_, err := submit("ABCDEFGHI", 130_000)
	contains(t, err, "with I, the variables pass")
	_, err = r.Submit(t.Context(), &client.Submission{Path: path, Text: []byte(readFile(path)), Params: []string{"B=" + strings.Repeat("x", 4<<20)}})
	contains(t, err, "the variable B is longer")
}
