package server

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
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

func decodeJSON[T any](data []byte) (*T, error) {
	value := new(T)
	err := json.Unmarshal(data, value, json.RejectUnknownMembers(true))
	if e, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
		err = fmt.Errorf("%s: unknown field", e.JSONPointer)
	} else if ok {
		err = fmt.Errorf("%s: the value is of the wrong type or out of range", cmp.Or(e.JSONPointer, "the request"))
	}
	if err != nil {
		return nil, refusal.Invalid.Errorf("%v", err)
	}
	return value, nil
}
