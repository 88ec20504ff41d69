package matmul

import "slices"

const (
	tileRows = 4
	maxWidth = 32
)

// vectorKernel computes one tile: four rows of C, two vectors wide.
type vectorKernel struct {
	name  string
	width int
	run   func(t *tile)
	done  func() // called after a run of tiles
}

// kernel is the widest one that this build and processor run.
var kernel = append(supported(), vectorKernel{name: "gonum"})[0]

// tile holds pointers to the first element of each row.
type tile struct {
	a, start, c, gate [tileRows]*float32 // start is what the sums begin from
	b                 *float32
	k                 int
	aStep, bStep      uintptr // bytes from one k to the next
	relu              bool
}

var zeros [maxWidth]float32

// tiled covers C with tiles. A last panel that is narrower than a tile is padded
// in scratch memory; rows past the last repeat it, and write the same values again.
func (s *Scratch) tiled(p *Product, k vectorKernel) {
	t := &s.tile
	*t = tile{k: p.K, aStep: 4, relu: p.ReLU}
	rowStep := p.K
	if p.TransposeA {
		t.aStep, rowStep = 4*uintptr(p.M), 1
	}
	for j := 0; j < p.N; j += k.width {
		width := min(k.width, p.N-j)
		ragged := width < k.width
		t.b, t.bStep = &p.B[j], 4*uintptr(p.N)
		start := &zeros[0]
		if p.Bias != nil {
			copy(s.bias[:], p.Bias[j:j+width])
			start = &s.bias[0]
		}
		if ragged {
			s.panel = slices.Grow(s.panel[:0], p.K*k.width)[:p.K*k.width]
			clear(s.panel)
			for r := range p.K {
				copy(s.panel[r*k.width:], p.B[r*p.N+j:][:width])
			}
			t.b, t.bStep = &s.panel[0], 4*uintptr(k.width)
		}
		for i := 0; i < p.M; i += tileRows {
			for r := range tileRows {
				row := min(i+r, p.M-1)
				t.a[r], t.start[r], t.c[r] = &p.A[row*rowStep], start, &p.C[row*p.N+j]
				if p.Gate != nil {
					t.gate[r] = &p.Gate[row*p.N+j:][:width][0]
				}
				if ragged {
					s.stage(p, r, row*p.N+j, width)
				}
				if p.Accumulate {
					t.start[r] = t.c[r]
				}
			}
			k.run(t)
			for r := 0; ragged && r < min(tileRows, p.M-i); r++ {
				copy(p.C[(i+r)*p.N+j:][:width], s.c[r][:])
			}
		}
	}
	k.done()
}

// stage points one row of a ragged tile at copies that are wide enough.
func (s *Scratch) stage(p *Product, r, at, width int) {
	s.tile.c[r] = &s.c[r][0]
	if p.Accumulate {
		copy(s.c[r][:], p.C[at:][:width])
	}
	if p.Gate != nil {
		copy(s.gate[r][:], p.Gate[at:][:width])
		s.tile.gate[r] = &s.gate[r][0]
	}
}
