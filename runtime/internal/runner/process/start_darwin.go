package process

import (
	"errors"
	"fmt"
)

func startShim(*Driver, shimKind) (*shimProcess, error) {
	return nil, fmt.Errorf("macOS has no namespaces: %w", errors.ErrUnsupported)
}
