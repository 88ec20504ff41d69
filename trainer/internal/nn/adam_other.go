//go:build !amd64 || !goexperiment.simd

package nn

func squaresByVectors([]float32) (sum float64, done int) { return 0, 0 }

func (*Adam) stepByVectors(_, _ []float32, _, _ float32) (done int) { return 0 }
