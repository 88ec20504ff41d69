// Package table finds workflows by their ids. The simulator does that several times for each
// task, so a small array of recent ids stands before the map.
package table

import (
	"iter"
	"maps"
	"slices"
)

const recentSlots = 512

// Table maps ids, which are not negative and mostly consecutive, to values. The zero Table is empty.
type Table[T any] struct {
	recent *[recentSlots]entry[T]
	older  map[int]*T // those that a later id has displaced
	count  int
}

type entry[T any] struct {
	id    int
	value *T
}

// Get returns nil if there is no such id.
func (t *Table[T]) Get(id int) *T {
	if t.recent == nil {
		return nil
	}
	if e := &t.recent[uint(id)%recentSlots]; e.id == id && e.value != nil {
		return e.value
	}
	return t.older[id]
}

// Put adds a value, or replaces one.
func (t *Table[T]) Put(id int, value *T) {
	t.Delete(id)
	if t.recent == nil {
		t.recent = new([recentSlots]entry[T])
		t.older = map[int]*T{}
	}
	e := &t.recent[uint(id)%recentSlots]
	if e.value != nil {
		t.older[e.id] = e.value
	}
	*e = entry[T]{id, value}
	t.count++
}

// Delete does nothing if there is no such id.
func (t *Table[T]) Delete(id int) {
	if t.Get(id) == nil {
		return
	}
	t.count--
	if e := &t.recent[uint(id)%recentSlots]; e.id == id && e.value != nil {
		*e = entry[T]{}
		return
	}
	delete(t.older, id)
}

// Len is the number of values.
func (t *Table[T]) Len() int { return t.count }

// All yields the values in the order of their ids. It passes over any that is deleted meanwhile.
func (t *Table[T]) All() iter.Seq[*T] {
	ids := slices.AppendSeq(make([]int, 0, t.count), maps.Keys(t.older))
	for slot := 0; len(ids) < t.count; slot++ {
		if e := &t.recent[slot]; e.value != nil {
			ids = append(ids, e.id)
		}
	}
	slices.Sort(ids)
	return func(yield func(*T) bool) {
		for _, id := range ids {
			if value := t.Get(id); value != nil && !yield(value) {
				return
			}
		}
	}
}
