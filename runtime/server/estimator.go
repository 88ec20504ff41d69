package server

import (
	"net/http"

	"github.com/labstack/echo/v5"

	"github.com/verge-runtime/verge/runtime/gateway"
)

func (h *handlers) useEstimator(c *echo.Context) error {
	if c.Request().ContentLength > gateway.MaxEstimatorBytes {
		return tooLarge("the estimator", gateway.MaxEstimatorBytes)
	}
	active, err := h.gateway.UseEstimator(clientReader{http.MaxBytesReader(nil, c.Request().Body, gateway.MaxEstimatorBytes)})
	return reply(c, active, err)
}
