package ensemble

import "math"

const mostNeighbours = 32

type neighbour struct {
	distance float32
	run      int32
}

// nearest keeps the closest runs offered, in order. Of equals, the first offered wins.
type nearest struct {
	count int
	worst float32 // the distance to beat
	items [mostNeighbours]neighbour
}

func (n *nearest) reset() { n.count, n.worst = 0, math.MaxFloat32 }

func (n *nearest) offer(c neighbour, most int) {
	if c.distance < n.worst {
		n.insert(c, most)
	}
}

func (n *nearest) insert(c neighbour, most int) {
	n.count = min(n.count+1, most)
	i := n.count - 1
	for ; i > 0 && n.items[i-1].distance > c.distance; i-- {
		n.items[i] = n.items[i-1]
	}
	if n.items[i] = c; n.count == most {
		n.worst = n.items[most-1].distance
	}
}

func (n *nearest) first(count int) []neighbour { return n.items[:min(n.count, count)] }

// sample holds a few values in order.
type sample struct {
	count  int
	values [mostNeighbours]float64
}

func (s *sample) add(v float64) {
	i := s.count
	for s.count++; i > 0 && s.values[i-1] > v; i-- {
		s.values[i] = s.values[i-1]
	}
	s.values[i] = v
}

// median is NaN if there are no values.
func (s *sample) median() float64 {
	if s.count == 0 {
		return math.NaN()
	}
	return (s.values[s.count/2] + s.values[(s.count-1)/2]) / 2
}
