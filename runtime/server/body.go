package server

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/labstack/echo/v5"

	"github.com/verge-runtime/verge/runtime/internal/refusal"
)

func tooLarge(what string, limit int64) error {
	return refusal.TooLarge.Errorf("%s is over the limit of %d bytes", what, limit)
}

// clientReader reports a failure to read as the client's fault.
type clientReader struct{ io.Reader }

func (r clientReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	return n, blameClient(err)
}

func blameClient(err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // a wrapped EOF is a form that was cut short
		return err
	}
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge("the request", over.Limit)
	}
	return refusal.Invalid.Errorf("reading the request: %v", err)
}

func readAll(buffer *bytes.Buffer, r io.Reader, what string, limit int64) error {
	buffer.Reset()
	size, err := buffer.ReadFrom(io.LimitReader(clientReader{r}, limit+1))
	if size > limit {
		return tooLarge(what, limit)
	}
	return err
}

// readBody refuses a body that is declared too large without reading it.
func readBody(buffer *bytes.Buffer, c *echo.Context, what string, limit int64) error {
	size := c.Request().ContentLength
	if size > limit {
		return tooLarge(what, limit)
	}
	buffer.Reset()
	buffer.Grow(int(size) + bytes.MinRead)
	return readAll(buffer, c.Request().Body, what, limit)
}

func readJSON[T any](c *echo.Context, limit int64) (*T, error) {
	var data bytes.Buffer
	if err := readBody(&data, c, "the request", limit); err != nil {
		return nil, err
	}
	return decodeJSON[T](data.Bytes())
}

func decodeJSON[T any](data []byte, options ...json.Options) (*T, error) {
	value := new(T)
	err := json.Unmarshal(data, value, json.RejectUnknownMembers(true), json.JoinOptions(options...))
	if err == nil {
		return value, nil
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return nil, refusal.Invalid.Errorf("%v", err)
	case errors.Is(err, json.ErrUnknownName):
		return nil, refusal.Invalid.Errorf("%s: unknown field", semantic.JSONPointer)
	}
	return nil, refusal.Invalid.Errorf("%s: the value is of the wrong type or out of range", cmp.Or(semantic.JSONPointer, "the request"))
}

// serializer stands in for echo's, which uses encoding/json. Answers keep that package's conventions.
type serializer struct{}

func (serializer) Serialize(c *echo.Context, value any, _ string) error {
	return jsonv1.NewEncoder(c.Response()).Encode(value)
}

func (serializer) Deserialize(*echo.Context, any) error {
	return errors.New("a request must be read with readJSON, which limits its size")
}
