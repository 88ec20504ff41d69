package server

import (
	"cmp"
	"io"
	"time"

	"github.com/labstack/echo/v5"
)

const yamlType = "application/yaml"

func (h *handlers) exportWorkflows(c *echo.Context) error {
	withinS, withinErr := number(c, "within_s", 7*86_400, 1e9)
	mostTasks, tasksErr := number(c, "max_tasks", 200_000, 1e7)
	if err := cmp.Or(withinErr, tasksErr); err != nil {
		return err
	}
	return stream(c, yamlType, func(w io.Writer) error {
		return h.gateway.Records.ExportWorkflows(w, time.Duration(withinS)*time.Second, mostTasks)
	})
}
