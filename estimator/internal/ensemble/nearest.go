package ensemble

import "math"

const mostNeighbours = 32

type neighbour struct {
	distance float32
	run      int32
}

// nearest is a list of runs, the closest first.
type nearest struct {
	count int
	items [mostNeighbours]neighbour
}

// add appends a run that is no closer than the others.
func (n *nearest) add(c neighbour) {
	n.items[n.count] = c
	n.count++
}

// offer keeps a run if it is among the closest so many. Of equals, the first offered wins.
func (n *nearest) offer(c neighbour, most int) {
	if n.count < most || c.distance < n.items[most-1].distance {
		n.insert(c, most)
	}
}

func (n *nearest) insert(c neighbour, most int) {
	n.count = min(n.count+1, most)
	i := n.count - 1
	for ; i > 0 && n.items[i-1].distance > c.distance; i-- {
		n.items[i] = n.items[i-1]
	}
	n.items[i] = c
}

func (n *nearest) first(count int) []neighbour { return n.items[:min(n.count, count)] }

// cluster returns the runs that are not much further than the nearest. If some have
// exactly the task's size, it is those alone.
func (n *nearest) cluster() []neighbour {
	const gap = 6
	count := 1
	for count < n.count && n.items[count].distance <= gap*n.items[0].distance {
		count++
	}
	return n.items[:count]
}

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

// middle is the mean of the middle half of the values, which is nearly as hard to sway as
// their median and less noisy. Of three or fewer it is the median, and of none NaN.
func (s *sample) middle() float64 {
	if s.count == 0 {
		return math.NaN()
	} else if s.count <= 3 {
		return (s.values[s.count/2] + s.values[(s.count-1)/2]) / 2
	}
	first := s.count / 4
	last := s.count - 1 - first
	share := 1 - float64(s.count%4)/4 // of the first and last, which lie partly outside the half
	sum := share * (s.values[first] + s.values[last])
	for _, v := range s.values[first+1 : last] {
		sum += v
	}
	return sum / (float64(s.count) / 2)
}
