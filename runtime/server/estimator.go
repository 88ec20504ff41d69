package server

import (
	"net/http"

	"github.com/labstack/echo/v5"

	"github.com/verge-runtime/verge/runtime/internal/rollout"
)

func (h *handlers) useEstimator(c *echo.Context) error {
	if c.Request().ContentLength > rollout.MaxEstimatorBytes {
		return tooLarge("the estimator", rollout.MaxEstimatorBytes)
	}
	active, err := h.rollout.Estimator.Use(clientReader{http.MaxBytesReader(nil, c.Request().Body, rollout.MaxEstimatorBytes)})
	return reply(c, active, err)
}
