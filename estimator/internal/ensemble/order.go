package ensemble

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// sizeOrder lists a window's runs by size, and those of one size from oldest to newest.
// It is not stored.
type sizeOrder []int32

func orderOf(runs []run) sizeOrder {
	o := make(sizeOrder, len(runs))
	for i := range o {
		o[i] = int32(i)
	}
	slices.SortFunc(o, func(a, b int32) int {
		return cmp.Or(cmp.Compare(runs[a].LogSize, runs[b].LogSize), cmp.Compare(a, b))
	})
	return o
}

// above returns the place of the first run that is larger than a size.
func (o sizeOrder) above(runs []run, logSize float64) int {
	return sort.Search(len(o), func(i int) bool { return runs[o[i]].LogSize > logSize })
}

// withNewest adds the last of the runs.
func (o sizeOrder) withNewest(runs []run) sizeOrder {
	newest := len(runs) - 1
	return slices.Insert(o, o.above(runs, runs[newest].LogSize), int32(newest))
}

// withoutOldest drops so many runs, and renumbers the rest.
func (o sizeOrder) withoutOldest(count int) sizeOrder {
	kept := o[:0]
	for _, run := range o {
		if int(run) >= count {
			kept = append(kept, run-int32(count))
		}
	}
	return kept
}

// outwards yields the runs from the nearest to a size to the furthest, and of equals the
// newest first. It may use the memory of ties.
func (o sizeOrder) outwards(runs []run, logSize float64, ties *[]int32, yield func(neighbour) bool) {
	const beyond = math.MaxFloat32
	distance := func(place int) float32 {
		if place < 0 || place >= len(o) {
			return beyond
		}
		return float32(math.Abs(runs[o[place]].LogSize - logSize))
	}
	up := o.above(runs, logSize)
	down := up - 1
	below, above := distance(down), distance(up)
	for below < beyond || above < beyond {
		least := below
		if above < below {
			least = above
		}
		lastDown, firstUp := down, up
		for below == least {
			down--
			below = distance(down)
		}
		for above == least {
			up++
			above = distance(up)
		}
		equals := oldestFirst(o[down+1:lastDown+1], o[firstUp:up], ties)
		for _, run := range slices.Backward(equals) {
			if !yield(neighbour{least, run}) {
				return
			}
		}
	}
}

// oldestFirst merges two lists of runs. Nearly always one is empty and the other in order.
func oldestFirst(a, b []int32, memory *[]int32) []int32 {
	if len(a) == 0 {
		a, b = b, a
	}
	if len(b) == 0 && (len(a) == 1 || slices.IsSorted(a)) {
		return a
	}
	*memory = append(append((*memory)[:0], a...), b...)
	slices.Sort(*memory)
	return *memory
}
