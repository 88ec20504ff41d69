package imported

import "fmt"

// Index finds the task that a file refers to.
type Index struct {
	tasks   []Task
	byName  map[string]int // the first task of each name
	byAlias map[string][]int
}

// NewIndex indexes tasks by name and by alias.
func NewIndex(tasks []Task) *Index {
	x := &Index{tasks: tasks, byName: make(map[string]int, len(tasks)), byAlias: map[string][]int{}}
	for i := range tasks {
		t := &tasks[i]
		if _, taken := x.byName[t.Name]; !taken {
			x.byName[t.Name] = i
		}
		if t.Alias != "" && len(x.byAlias[t.Alias]) < 2 { // two show that it is ambiguous
			x.byAlias[t.Alias] = append(x.byAlias[t.Alias], i)
		}
	}
	return x
}

// HasDuplicates reports whether two tasks have the same name.
func (x *Index) HasDuplicates() bool { return len(x.byName) < len(x.tasks) }

// Find returns the task of that name, or else the one task with that alias.
// The role, such as "parent", is for the error.
func (x *Index) Find(role, ref string) (int, error) {
	if i, known := x.byName[ref]; known {
		return i, nil
	}
	found := x.byAlias[ref]
	switch len(found) {
	case 0:
		return 0, fmt.Errorf("unknown %s %q", role, ref)
	case 1:
		return found[0], nil
	}
	return 0, fmt.Errorf("%s %q is ambiguous: it could be %q or %q; write one of those instead", role, ref, x.tasks[found[0]].Name, x.tasks[found[1]].Name)
}
