package server

import (
	"bytes"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v5"

	"github.com/verge-runtime/verge/core/cluster"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/place"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
)

const maxPlaceBytes = 4 << 20

// question is the memory of one request. This call is on another scheduler's own path of
// decisions, so it reuses that, and has a decoder of its own.
type question struct {
	body    bytes.Buffer
	decoder placeDecoder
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
	request := &q.request
	if !q.decoder.decode(q.body.Bytes(), request) {
		var err error
		request, err = decodeJSON[api.PlaceRequest](q.body.Bytes(), placeOptions...)
		if err != nil {
			return err
		}
	}
	placement, err := place.Answer(request, h.rollout.Policies.Advise)
	if err != nil {
		return err
	}
	q.body.Reset()
	if err := json.MarshalWrite(&q.body, &placement, placeOptions...); err != nil {
		return err
	}
	q.body.WriteByte('\n')
	return c.JSONBlob(http.StatusOK, q.body.Bytes())
}
