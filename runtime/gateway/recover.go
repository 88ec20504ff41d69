package gateway

import (
	"fmt"
	"os"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats"
	"github.com/verge-runtime/verge/internal/durable"
	"github.com/verge-runtime/verge/runtime/api"
	"github.com/verge-runtime/verge/runtime/internal/store"
)

// recover reads the workflows that the last gateway left unfinished, and returns
// once every process that it left has gone.
func (g *Gateway) recover() error {
	unfinished, err := g.store.Unfinished()
	if err != nil {
		return err
	}
	submissions := make([]*submission, len(unfinished))
	for i, w := range unfinished {
		if submissions[i], err = g.load(w); err != nil {
			return fmt.Errorf("taking up workflow %s: %w", w.ID, err)
		}
		g.interrupt(submissions[i])
		g.revise(submissions[i])
		submissions[i].lookOnDisk()
		durable.RemoveAll(submissions[i].Arriving())
	}
	g.folder.ClearWork()
	g.recovered = submissions
	return nil
}

func (g *Gateway) resume() {
	g.event(func(now float64) {
		if len(g.recovered) > 0 {
			g.log().Info("taking up unfinished workflows", "count", len(g.recovered))
		}
		for _, s := range g.recovered {
			g.remember(s)
			g.takeUp(now, s)
		}
		g.recovered = nil
	})
}

// takeUp goes on with a workflow that has been read from the record.
func (g *Gateway) takeUp(now float64, s *submission) {
	g.findCopies(s)
	for i := range s.tasks {
		if s.tasks[i].State == api.Running {
			g.adopt(s, i, g.agentNamed(s.tasks[i].Node))
		}
	}
	g.saveTogether(s, g.rewind(s))
	g.begin(now, now-secondsSince(s.SubmittedAt), s)
}

// lookOnDisk is the part of findCopies that must not hold the gateway's lock.
func (s *submission) lookOnDisk() {
	s.onDisk = make([]bool, len(s.Spec.Files))
	for i := range s.onDisk {
		_, err := os.Lstat(s.Stored(i))
		s.onDisk[i] = err == nil
	}
}

// agentNamed returns nil unless an agent has joined under that name.
func (g *Gateway) agentNamed(name string) *node {
	if n := g.named[name]; n != nil && n.joined != nil {
		return n
	}
	return nil
}

// findCopies notes the outputs that are on the gateway's disk, and those on the nodes that wrote or
// read them. One that turns out not to be there is dropped when it is asked for.
func (g *Gateway) findCopies(s *submission) {
	for i := range s.Spec.Files {
		producer := s.Spec.Files[i].Producer
		if producer == workflow.NoTask || s.tasks[producer].State != api.Succeeded {
			continue
		}
		c := &s.files[i]
		c.version = s.tasks[producer].Attempts
		if s.onDisk[i] {
			c.places = append(c.places, nil)
		}
		if n := g.agentNamed(s.tasks[producer].Node); n != nil {
			c.places = append(c.places, n)
		}
	}
	for i := range s.tasks {
		status := &s.tasks[i]
		n := g.agentNamed(status.Node)
		if n == nil || status.State != api.Running && status.State != api.Succeeded {
			continue
		}
		for _, f := range s.Spec.Tasks[i].Inputs {
			if c := &s.files[f]; c.version > 0 && !c.isAt(n) {
				c.places = append(c.places, n)
			}
		}
	}
}

// load reads a stored workflow.
func (g *Gateway) load(w store.Workflow) (*submission, error) {
	definition, err := g.store.Definition(w.Seq)
	if err != nil {
		return nil, err
	}
	spec, err := formats.ParseStoredWorkflow("workflow "+w.ID, definition.Text)
	if err != nil {
		return nil, err
	}
	spec.Name = w.Name
	if spec, err = spec.Expand(definition.Nodes, workflow.MaxTasks); err != nil {
		return nil, err
	}
	s := g.newSubmission(w, spec, definition)
	s.definition.Text = nil
	if s.tasks, err = g.store.Tasks(w.Seq); err != nil {
		return nil, err
	}
	if len(s.tasks) != len(spec.Tasks) {
		return nil, fmt.Errorf("the database holds %d of its %d tasks", len(s.tasks), len(spec.Tasks))
	}
	return s, nil
}

// interrupt ends the attempts that the record shows as running, but for those that can be adopted.
func (g *Gateway) interrupt(s *submission) {
	for i := range s.tasks {
		status := &s.tasks[i]
		if status.State != api.Running || status.Order != "" && g.agentNamed(status.Node) != nil {
			continue
		} else if status.Order == "" {
			g.exec.Recover(status.Process, attemptID(s.ID, i, status.Attempts))
		}
		if status.State, status.Error, status.Process, status.Order = api.Waiting, errInterrupted.Error(), "", ""; !s.Cancelling {
			s.failIfUnrepeatable(i)
		}
		g.save(s, i, nil)
	}
}
