package process

import (
	"fmt"

	"github.com/verge-runtime/verge/runtime/internal/runner"
)

func (d *Driver) prepareLayered(*runner.Job) (runner.Instance, error) {
	return nil, fmt.Errorf("%w: macOS has no overlay mounts", runner.ErrNoLayers)
}
