//go:build goexperiment.simd

package matmul

import (
	"simd/archsimd"
	"unsafe"
)

// The kernel stands here once for each vector width. Written once with generics,
// its vector methods would be calls through a dictionary, not instructions.

// supported lists the kernels that this processor runs, widest first.
func supported() (kernels []vectorKernel) {
	if archsimd.X86.AVX512() {
		kernels = append(kernels, vectorKernel{"AVX-512", 32, tile512, archsimd.ClearAVXUpperBits})
	}
	if archsimd.X86.AVX2() && archsimd.X86.FMA() {
		kernels = append(kernels, vectorKernel{"AVX2", 16, tile256, archsimd.ClearAVXUpperBits})
	}
	return kernels
}

func at(p *float32, bytes uintptr) *float32 { return (*float32)(unsafe.Add(unsafe.Pointer(p), bytes)) }

func load16(p *float32, i uintptr) archsimd.Float32x16 {
	return archsimd.LoadFloat32x16((*[16]float32)(unsafe.Add(unsafe.Pointer(p), 64*i)))
}

func tile512(t *tile) {
	c00, c01, c10, c11 := load16(t.start[0], 0), load16(t.start[0], 1), load16(t.start[1], 0), load16(t.start[1], 1)
	c20, c21, c30, c31 := load16(t.start[2], 0), load16(t.start[2], 1), load16(t.start[3], 0), load16(t.start[3], 1)
	a0, a1, a2, a3, b, aStep, bStep := t.a[0], t.a[1], t.a[2], t.a[3], t.b, t.aStep, t.bStep
	for k, i, j := t.k, uintptr(0), uintptr(0); k > 0; k, i, j = k-1, i+aStep, j+bStep {
		b0, b1 := load16(at(b, j), 0), load16(at(b, j), 1)
		a := archsimd.BroadcastFloat32x16(*at(a0, i))
		c00, c01 = a.MulAdd(b0, c00), a.MulAdd(b1, c01)
		a = archsimd.BroadcastFloat32x16(*at(a1, i))
		c10, c11 = a.MulAdd(b0, c10), a.MulAdd(b1, c11)
		a = archsimd.BroadcastFloat32x16(*at(a2, i))
		c20, c21 = a.MulAdd(b0, c20), a.MulAdd(b1, c21)
		a = archsimd.BroadcastFloat32x16(*at(a3, i))
		c30, c31 = a.MulAdd(b0, c30), a.MulAdd(b1, c31)
	}
	store16(t, 0, c00, c01)
	store16(t, 1, c10, c11)
	store16(t, 2, c20, c21)
	store16(t, 3, c30, c31)
}

func store16(t *tile, row int, left, right archsimd.Float32x16) {
	var zero archsimd.Float32x16
	if t.relu {
		left, right = left.Max(zero), right.Max(zero)
	}
	if g := t.gate[row]; g != nil {
		left, right = left.Masked(load16(g, 0).Greater(zero)), right.Masked(load16(g, 1).Greater(zero))
	}
	left.Store((*[16]float32)(unsafe.Pointer(t.c[row])))
	right.Store((*[16]float32)(unsafe.Pointer(at(t.c[row], 64))))
}

func load8(p *float32, i uintptr) archsimd.Float32x8 {
	return archsimd.LoadFloat32x8((*[8]float32)(unsafe.Add(unsafe.Pointer(p), 32*i)))
}

func tile256(t *tile) {
	c00, c01, c10, c11 := load8(t.start[0], 0), load8(t.start[0], 1), load8(t.start[1], 0), load8(t.start[1], 1)
	c20, c21, c30, c31 := load8(t.start[2], 0), load8(t.start[2], 1), load8(t.start[3], 0), load8(t.start[3], 1)
	a0, a1, a2, a3, b, aStep, bStep := t.a[0], t.a[1], t.a[2], t.a[3], t.b, t.aStep, t.bStep
	for k, i, j := t.k, uintptr(0), uintptr(0); k > 0; k, i, j = k-1, i+aStep, j+bStep {
		b0, b1 := load8(at(b, j), 0), load8(at(b, j), 1)
		a := archsimd.BroadcastFloat32x8(*at(a0, i))
		c00, c01 = a.MulAdd(b0, c00), a.MulAdd(b1, c01)
		a = archsimd.BroadcastFloat32x8(*at(a1, i))
		c10, c11 = a.MulAdd(b0, c10), a.MulAdd(b1, c11)
		a = archsimd.BroadcastFloat32x8(*at(a2, i))
		c20, c21 = a.MulAdd(b0, c20), a.MulAdd(b1, c21)
		a = archsimd.BroadcastFloat32x8(*at(a3, i))
		c30, c31 = a.MulAdd(b0, c30), a.MulAdd(b1, c31)
	}
	store8(t, 0, c00, c01)
	store8(t, 1, c10, c11)
	store8(t, 2, c20, c21)
	store8(t, 3, c30, c31)
}

func store8(t *tile, row int, left, right archsimd.Float32x8) {
	var zero archsimd.Float32x8
	if t.relu {
		left, right = left.Max(zero), right.Max(zero)
	}
	if g := t.gate[row]; g != nil {
		left, right = left.Masked(load8(g, 0).Greater(zero)), right.Masked(load8(g, 1).Greater(zero))
	}
	left.Store((*[8]float32)(unsafe.Pointer(t.c[row])))
	right.Store((*[8]float32)(unsafe.Pointer(at(t.c[row], 32))))
}
