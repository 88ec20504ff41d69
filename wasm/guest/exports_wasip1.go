package guest

import (
	"unsafe"

	"github.com/verge-runtime/verge/core/observation"
)

// Both are globals so that a decision allocates nothing.
var (
	buffer []float32
	view   observation.Observation
)

//go:wasmexport verge_abi
func abi() int32 { return ABI }

//go:wasmexport verge_observation
func observationVersion() int32 { return observation.Version }

//go:wasmexport verge_buffer
func reserve(bytes int32) unsafe.Pointer {
	buffer = make([]float32, (bytes+3)/4)
	return unsafe.Pointer(&buffer[0])
}

//go:wasmexport verge_place
func place(nodes int32) int32 {
	view = observation.View(buffer, int(nodes))
	return int32(registered(&view))
}
