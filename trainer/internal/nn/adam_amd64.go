//go:build goexperiment.simd

package nn

import "simd/archsimd"

// These do what Step's loops do, eight values at a time, and return how many they have done.

func squaresByVectors(grads []float32) (sum float64, done int) {
	if !archsimd.X86.AVX2() {
		return 0, 0
	}
	var low, high archsimd.Float64x4
	for ; done+8 <= len(grads); done += 8 {
		g := archsimd.LoadFloat32x8Slice(grads[done:])
		g = g.Mul(g)
		low, high = low.Add(g.GetLo().ConvertToFloat64()), high.Add(g.GetHi().ConvertToFloat64())
	}
	var sums [4]float64
	low.Add(high).Store(&sums)
	archsimd.ClearAVXUpperBits()
	return sums[0] + sums[1] + sums[2] + sums[3], done
}

func (a *Adam) stepByVectors(weights, grads []float32, clip, step float32) (done int) {
	if !archsimd.X86.AVX2() {
		return 0
	}
	all := archsimd.BroadcastFloat32x8
	clips, steps, tinies, rate1, rate2, epsilons := all(clip), all(step), all(tiny), all(1-beta1), all(1-beta2), all(epsilon)
	for means, variances := a.Mean, a.Variance; done+8 <= len(grads); done += 8 {
		w, m, v := (*[8]float32)(weights[done:]), (*[8]float32)(means[done:]), (*[8]float32)(variances[done:])
		g, mean, variance := archsimd.LoadFloat32x8Slice(grads[done:]).Mul(clips).Add(tinies), archsimd.LoadFloat32x8(m), archsimd.LoadFloat32x8(v)
		mean, variance = mean.Add(rate1.Mul(g.Sub(mean))), variance.Add(rate2.Mul(g.Mul(g).Sub(variance)))
		mean.Store(m)
		variance.Store(v)
		archsimd.LoadFloat32x8(w).Sub(steps.Mul(mean).Div(variance.Sqrt().Add(epsilons))).Store(w)
	}
	archsimd.ClearAVXUpperBits()
	return done
}
