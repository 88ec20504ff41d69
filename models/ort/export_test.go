//go:build cgo

package ort

import "slices"

// Operators lists all that Vet allows.
var Operators = slices.Concat(plainOperators, sizingOperators)

// Confine gives the model that ONNX Runtime is to load.
var Confine = confine
