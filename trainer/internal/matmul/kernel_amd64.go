//go:build goexperiment.simd

package matmul

import (
	"simd/archsimd"
	"unsafe"
)

// The kernel stands here once for each vector width. Written once with generics,
// its vector methods would be calls through a dictionary, not instructions. The compiler
// uses only fifteen of the registers, which bounds the size of a tile.

// supported lists the kernels that this processor runs, widest first.
func supported() (kernels []vectorKernel) {
	if archsimd.X86.AVX512() {
		kernels = append(kernels, vectorKernel{"AVX-512", []shape{{1, 97, 112, row512}, {3, 33, 48, triple512}, {4, 32, 32, tile512}}, archsimd.ClearAVXUpperBits})
	}
	if archsimd.X86.AVX2() && archsimd.X86.FMA() {
		kernels = append(kernels, vectorKernel{"AVX2", []shape{{4, 16, 16, tile256}}, archsimd.ClearAVXUpperBits})
	}
	return kernels
}

func at(p *float32, bytes uintptr) *float32 { return (*float32)(unsafe.Add(unsafe.Pointer(p), bytes)) }

func load16(p *float32, bytes uintptr) archsimd.Float32x16 {
	return archsimd.LoadFloat32x16((*[16]float32)(unsafe.Add(unsafe.Pointer(p), bytes)))
}

func spread16(p *float32, bytes uintptr) archsimd.Float32x16 {
	return archsimd.BroadcastFloat32x16(*at(p, bytes))
}

func tile512(t *tile) {
	c00, c01 := load16(t.bias, 0), load16(t.bias, 64)
	c10, c11, c20, c21, c30, c31 := c00, c01, c00, c01, c00, c01
	a0, a1, a2, a3, b, aStep, bStep := t.a[0], t.a[1], t.a[2], t.a[3], t.b, t.aStep, t.bStep
	for k, i, j := t.k, uintptr(0), uintptr(0); k > 0; k, i, j = k-1, i+aStep, j+bStep {
		b0, b1 := load16(b, j), load16(b, j+64)
		a := spread16(a0, i)
		c00, c01 = a.MulAdd(b0, c00), a.MulAdd(b1, c01)
		a = spread16(a1, i)
		c10, c11 = a.MulAdd(b0, c10), a.MulAdd(b1, c11)
		a = spread16(a2, i)
		c20, c21 = a.MulAdd(b0, c20), a.MulAdd(b1, c21)
		a = spread16(a3, i)
		c30, c31 = a.MulAdd(b0, c30), a.MulAdd(b1, c31)
	}
	store16(t, 0, 0, 64, c00, c01)
	store16(t, 1, 0, 64, c10, c11)
	store16(t, 2, 0, 64, c20, c21)
	store16(t, 3, 0, 64, c30, c31)
}

func triple512(t *tile) {
	last := t.last
	c00, c01, c02 := load16(t.bias, 0), load16(t.bias, 64), load16(t.bias, last)
	c10, c11, c12, c20, c21, c22 := c00, c01, c02, c00, c01, c02
	a0, a1, a2, b, aStep, bStep := t.a[0], t.a[1], t.a[2], t.b, t.aStep, t.bStep
	for k, i, j := t.k, uintptr(0), uintptr(0); k > 0; k, i, j = k-1, i+aStep, j+bStep {
		b0, b1, b2 := load16(b, j), load16(b, j+64), load16(b, j+last)
		a := spread16(a0, i)
		c00, c01, c02 = a.MulAdd(b0, c00), a.MulAdd(b1, c01), a.MulAdd(b2, c02)
		a = spread16(a1, i)
		c10, c11, c12 = a.MulAdd(b0, c10), a.MulAdd(b1, c11), a.MulAdd(b2, c12)
		a = spread16(a2, i)
		c20, c21, c22 = a.MulAdd(b0, c20), a.MulAdd(b1, c21), a.MulAdd(b2, c22)
	}
	store16(t, 0, 0, 64, c00, c01)
	store16(t, 1, 0, 64, c10, c11)
	store16(t, 2, 0, 64, c20, c21)
	store16(t, 0, last, last, c02, c02)
	store16(t, 1, last, last, c12, c12)
	store16(t, 2, last, last, c22, c22)
}

func row512(t *tile) {
	last := t.last
	c0, c1, c2, c3 := load16(t.bias, 0), load16(t.bias, 64), load16(t.bias, 128), load16(t.bias, 192)
	c4, c5, c6 := load16(t.bias, 256), load16(t.bias, 320), load16(t.bias, last)
	for k, i, j := t.k, uintptr(0), uintptr(0); k > 0; k, i, j = k-1, i+t.aStep, j+t.bStep {
		a, b := spread16(t.a[0], i), at(t.b, j)
		c0, c1, c2, c3 = load16(b, 0).MulAdd(a, c0), load16(b, 64).MulAdd(a, c1), load16(b, 128).MulAdd(a, c2), load16(b, 192).MulAdd(a, c3)
		c4, c5, c6 = load16(b, 256).MulAdd(a, c4), load16(b, 320).MulAdd(a, c5), load16(b, last).MulAdd(a, c6)
	}
	store16(t, 0, 0, 64, c0, c1)
	store16(t, 0, 128, 192, c2, c3)
	store16(t, 0, 256, 320, c4, c5)
	store16(t, 0, last, last, c6, c6)
}

func store16(t *tile, row int, i, j uintptr, left, right archsimd.Float32x16) {
	var zero archsimd.Float32x16
	if t.relu {
		left, right = left.Max(zero), right.Max(zero)
	}
	if g := t.gate[row]; g != nil {
		left, right = left.Masked(load16(g, i).Greater(zero)), right.Masked(load16(g, j).Greater(zero))
	}
	left.Store((*[16]float32)(unsafe.Pointer(at(t.c[row], i))))
	right.Store((*[16]float32)(unsafe.Pointer(at(t.c[row], j))))
}

func load8(p *float32, i uintptr) archsimd.Float32x8 {
	return archsimd.LoadFloat32x8((*[8]float32)(unsafe.Add(unsafe.Pointer(p), 32*i)))
}

func tile256(t *tile) {
	c00, c01 := load8(t.bias, 0), load8(t.bias, 1)
	c10, c11, c20, c21, c30, c31 := c00, c01, c00, c01, c00, c01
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
