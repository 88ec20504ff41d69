package server

import (
	"strings"
	"unicode"

	"github.com/labstack/echo/v5"

	"github.com/verge-runtime/verge/models/signed"
	"github.com/verge-runtime/verge/policies"
	"github.com/verge-runtime/verge/runtime/internal/refusal"
)

const (
	maxPolicyBytes     = 24 << 20 // the largest module, in base64
	maxPolicyNameBytes = 200
)

// withPolicy serves a call whose body is a policy.
func withPolicy[T any](use func(*policies.Source) (T, error)) echo.HandlerFunc {
	return func(c *echo.Context) error {
		source, err := readJSON[policies.Source](c, maxPolicyBytes)
		if err != nil {
			return err
		}
		if source.Name == "" || len(source.Name) > maxPolicyNameBytes || strings.ContainsFunc(source.Name, unicode.IsControl) {
			return refusal.Invalid.Errorf("a policy needs a name of up to %d bytes, with no control characters", maxPolicyNameBytes)
		}
		value, err := use(source)
		return reply(c, value, err)
	}
}

func (h *handlers) useBundle(asShadow bool) echo.HandlerFunc {
	return func(c *echo.Context) error {
		if c.Request().ContentLength > signed.MaxBytes {
			return tooLarge("the bundle", signed.MaxBytes)
		}
		list, err := h.gateway.UseBundle(clientReader{c.Request().Body}, asShadow)
		return reply(c, list, err)
	}
}
