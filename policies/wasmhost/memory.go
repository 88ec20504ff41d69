package wasmhost

import (
	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/unix"
)

// mapping is a guest's memory, reserved in full outside Go's heap. Growing copies
// nothing, pages cost nothing until they are touched, and closing gives them back at once.
type mapping []byte

// reserveMemory maps the most that a guest may have, for one instance.
func reserveMemory() (mapping, error) {
	return unix.Mmap(-1, 0, MaxMemoryBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
}

// Allocate implements experimental.MemoryAllocator.
func (m mapping) Allocate(_, _ uint64) experimental.LinearMemory { return m }

// Reallocate implements experimental.LinearMemory. wazero keeps size within the limit.
func (m mapping) Reallocate(size uint64) []byte { return m[:size] }

// Free does nothing: wazero does not call it when starting fails, so Policy unmaps.
func (mapping) Free() {}

func (m mapping) release() error {
	if m == nil {
		return nil
	}
	return unix.Munmap(m)
}
