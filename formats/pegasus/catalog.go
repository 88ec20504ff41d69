package pegasus

import (
	"cmp"

	"github.com/verge-runtime/verge/formats/internal/imported"
)

// transformation names the program that a job runs.
type transformation struct{ namespace, name, version string }

// catalog holds what the profiles of a workflow's own transformations say, and which one each job runs.
type catalog struct {
	needs map[transformation]*imported.Task
	jobs  []transformation
}

// add keeps the first entry of a name. A job that gives no version matches any.
func (c *catalog) add(t transformation, needs *imported.Task) {
	if c.needs == nil {
		c.needs = map[transformation]*imported.Task{}
	}
	for _, key := range []transformation{t, {t.namespace, t.name, ""}} {
		c.needs[key] = cmp.Or(c.needs[key], needs)
	}
}

// apply lets a transformation's profiles override a job's, as Pegasus does.
func (c *catalog) apply(w *imported.Workflow) {
	for i, key := range c.jobs {
		if needs, t := c.needs[key], &w.Tasks[i]; needs != nil {
			t.RuntimeS, t.Cores, t.MemoryBytes = cmp.Or(needs.RuntimeS, t.RuntimeS), cmp.Or(needs.Cores, t.Cores), cmp.Or(needs.MemoryBytes, t.MemoryBytes)
		}
	}
}
