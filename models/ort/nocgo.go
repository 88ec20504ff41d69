//go:build !cgo

package ort

import (
	"fmt"
	"time"
)

var errNoCgo = fmt.Errorf("%w: this build of Verge has no cgo, so it runs WASM policies only", ErrUnavailable)

// Load always fails in a build without cgo.
func Load() (string, error) { return "", errNoCgo }

// Session cannot be made in a build without cgo.
type Session struct{}

// NewSession always fails in a build without cgo.
func NewSession([]byte, []string, []string) (*Session, error) { return nil, errNoCgo }

func (*Session) Bind(...Tensor) error          { return errNoCgo }
func (*Session) Run() error                    { return errNoCgo }
func (*Session) RunWithin(time.Duration) error { return errNoCgo }
func (*Session) Close() error                  { return errNoCgo }
