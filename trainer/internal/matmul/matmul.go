// Package matmul is the trainer's matrix product, with the steps around it that a
// dense layer needs. It uses a vector kernel where the build and the processor
// allow, and gonum elsewhere.
package matmul

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
)

// Product describes C = A × B over row-major matrices, C having M rows and N columns.
type Product struct {
	M, N, K    int
	A, B, C    []float32
	TransposeA bool      // A is stored as K rows of M
	Bias       []float32 // added to every row, if set
	ReLU       bool      // then clamps C at 0
	Gate       []float32 // then zeroes C wherever this matrix, if set, is not above 0
}

// Scratch is working memory. It is not safe for concurrent use.
type Scratch struct {
	tile    tile
	panel   []float32
	bias    [maxWidth]float32
	c, gate [tileRows][maxWidth]float32
}

// Run computes the product.
func (s *Scratch) Run(p *Product) {
	if p.M == 0 {
		return
	}
	// The kernel reads through pointers, so the sizes are checked here.
	_, _, _ = p.A[p.M*p.K-1], p.B[p.K*p.N-1], p.C[p.M*p.N-1]
	if kernel.shapes == nil {
		portable(p)
		return
	}
	s.tiled(p, &kernel)
}

func portable(p *Product) {
	a, trans := blas32.General{Rows: p.M, Cols: p.K, Stride: p.K, Data: p.A}, blas.NoTrans
	if p.TransposeA {
		a, trans = blas32.General{Rows: p.K, Cols: p.M, Stride: p.M, Data: p.A}, blas.Trans
	}
	c, keep := p.C[:p.M*p.N], float32(0)
	if p.Bias != nil {
		for i := range p.M {
			copy(c[i*p.N:], p.Bias[:p.N])
		}
		keep = 1
	}
	blas32.Gemm(trans, blas.NoTrans, 1, a,
		blas32.General{Rows: p.K, Cols: p.N, Stride: p.N, Data: p.B}, keep,
		blas32.General{Rows: p.M, Cols: p.N, Stride: p.N, Data: c})
	if p.ReLU || p.Gate != nil {
		for i, v := range c {
			if p.ReLU && v < 0 || p.Gate != nil && p.Gate[i] <= 0 {
				c[i] = 0
			}
		}
	}
}
