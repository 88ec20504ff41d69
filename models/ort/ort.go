// Package ort is the one wrapper around ONNX Runtime. It finds and loads the
// library, and runs float32 graphs on one thread over tensors that are bound once.
package ort

import "errors"

// Version is the release of ONNX Runtime that packaging/fetch-onnxruntime.sh pins.
const Version = "1.31.1"

// LibraryVariable is the environment variable that overrides the search.
const LibraryVariable = "VERGE_ONNXRUNTIME"

// ErrUnavailable is wrapped by every error in loading the library.
var ErrUnavailable = errors.New("ONNX Runtime is not available")

// Tensor is an input or output of a graph, over memory that the caller owns.
type Tensor struct {
	Name  string
	Shape []int64
	Data  []float32
}
