package server

import (
	"bytes"
	"cmp"
	"sync"

	"github.com/labstack/echo/v5"
	fastjson "github.com/segmentio/encoding/json"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/place"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
)

const maxPlaceBytes = 4 << 20

// question is the memory of one request. This call is on another scheduler's own path of
// decisions, so it reuses that, and has a decoder of twice the usual one's speed.
type question struct {
	body    bytes.Buffer
	request api.PlaceRequest
}

var questions = sync.Pool{New: func() any { return &question{} }}

func (h *handlers) place(c *echo.Context) error {
	q := questions.Get().(*question)
	defer questions.Put(q)
	if err := readBody(&q.body, c, "the request", maxPlaceBytes); err != nil {
		return err
	}
	// A list of empty nodes would take forty times its size in memory.
	if bytes.Count(q.body.Bytes(), []byte(",")) > 20*cluster.MaxNodes {
		return refusal.Invalid.Errorf("the request has more than the limit of %d nodes", cluster.MaxNodes)
	}
	clear(q.request.Nodes[:cap(q.request.Nodes)])
	q.request = api.PlaceRequest{Nodes: q.request.Nodes[:0]}
	rest, err := fastjson.Parse(q.body.Bytes(), &q.request, fastjson.DisallowUnknownFields|fastjson.DontMatchCaseInsensitiveStructFields|fastjson.DontCopyString)
	if err != nil || len(rest) > 0 {
		_, clearer := decodeJSON[api.PlaceRequest](q.body.Bytes())
		return cmp.Or[error](clearer, refusal.Invalid.Errorf("the request is not valid: %v", err))
	}
	placement, err := place.Answer(&q.request, h.rollout.Policies.Advise)
	return reply(c, placement, err)
}
