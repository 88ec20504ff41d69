package matmul

const (
	tileRows = 4
	maxWidth = 32
)

// shape computes a tile of C that is from least to most columns wide. Its last vector
// overlaps the one before as need be.
type shape struct {
	rows, least, most int
	run               func(t *tile)
}

// vectorKernel lists shapes, of which the last is the usual one.
type vectorKernel struct {
	name   string
	shapes []shape
	done   func() // called after a run of tiles
}

// shapeFor picks one that takes just the columns that are left, if there is one.
func (k *vectorKernel) shapeFor(rows, columns int) *shape {
	for i := range k.shapes {
		if s := &k.shapes[i]; s.least <= columns && columns <= s.most && (s.rows > 1 || rows == 1) {
			return s
		}
	}
	return &k.shapes[len(k.shapes)-1]
}

// kernel is the widest one that this build and processor run.
var kernel = append(supported(), vectorKernel{name: "gonum"})[0]

// tile holds pointers to the first element of each row.
type tile struct {
	a, c, gate   [tileRows]*float32
	b, bias      *float32
	k            int
	aStep, bStep uintptr // bytes from one k to the next
	last         uintptr // bytes to its last vector
	relu         bool
}

var zeros [128]float32

// tiled covers C with tiles. Those at the edges overlap the ones before, and write the same
// values again. A product that is narrower than a tile goes through scratch memory.
func (s *Scratch) tiled(p *Product, k *vectorKernel) {
	t := &s.tile
	*t = tile{k: p.K, aStep: 4, bStep: 4 * uintptr(p.N), relu: p.ReLU}
	rowStep := p.K
	if p.TransposeA {
		t.aStep, rowStep = 4*uintptr(p.M), 1
	}
	b, bias, narrow := p.B, p.Bias, p.N < k.shapeFor(p.M, p.N).least
	if narrow { // a row of B is read on into the next, which does no harm
		s.panel = append(append(s.panel[:0], b[:p.K*p.N]...), zeros[:maxWidth]...)
		if b = s.panel; bias != nil {
			bias = append(s.bias[:0], bias[:p.N]...)
		}
	}
	for next := 0; next < p.N; {
		shape := k.shapeFor(p.M, p.N-next)
		rows, width := shape.rows, min(max(p.N-next, shape.least), shape.most, p.N)
		j := min(next, p.N-width)
		if next, t.last, t.b, t.bias = j+width, 4*uintptr(max(width-16, 0)), &b[j], &zeros[0]; bias != nil {
			t.bias = &bias[j : j+width][0]
		}
		for i := 0; i < p.M; i += rows {
			for r := range rows {
				row := min(i+r, p.M-1)
				if t.a[r], t.c[r] = &p.A[row*rowStep], &p.C[row*p.N+j]; narrow {
					t.c[r] = &s.c[r][0]
				}
				if p.Gate != nil {
					gate := p.Gate[row*p.N+j:][:width]
					if t.gate[r] = &gate[0]; narrow {
						t.gate[r] = &append(s.gate[r][:0], gate...)[0]
					}
				}
			}
			shape.run(t)
			for r := 0; narrow && r < min(rows, p.M-i); r++ {
				copy(p.C[(i+r)*p.N:][:width], s.c[r][:])
			}
		}
	}
	k.done()
}
