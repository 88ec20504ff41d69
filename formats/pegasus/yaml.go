package pegasus

import (
	"cmp"
	"strings"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats/internal/imported"
	"github.com/verge-runtime/verge/formats/internal/yamlnode"
	"github.com/verge-runtime/verge/formats/units"
)

// VersionKey is the key that a document of Pegasus 5 has, and no other.
const VersionKey = "pegasus"

// ReadYAML reads a document of Pegasus 5. If it has no name it gets the given one.
func ReadYAML(source, name string, doc yamlnode.Value) (*workflow.Workflow, error) {
	w := &imported.Workflow{Name: name, Source: source, Sizes: map[string]float64{}, FilesOrderTasks: true}
	var edges []edge
	var programs catalog
	doc.AnyFields(func(key string, v yamlnode.Value) {
		switch key {
		case VersionKey:
			if w.Format = "Pegasus " + v.Text(); !strings.HasPrefix(v.Text()+".", "5.") {
				v.Failf("the version is %q; Verge reads Pegasus 5", v.Text())
			}
		case "name":
			w.Name = v.Text()
		case "jobs":
			v.Items(func(job yamlnode.Value) {
				w.Tasks, programs.jobs = append(w.Tasks, readJob(job)), append(programs.jobs, readTransformation(job))
			})
		case "transformationCatalog":
			v.Field("transformations", func(all yamlnode.Value) {
				all.Items(func(item yamlnode.Value) {
					t := readTransformation(item)
					needs := &imported.Task{Name: t.name}
					item.Field("profiles", func(v yamlnode.Value) { readProfiles(v, needs) })
					programs.add(t, needs)
				})
			})
		case "jobDependencies":
			v.Items(func(item yamlnode.Value) {
				parent := ""
				item.Field("id", func(id yamlnode.Value) { parent = id.Text() })
				item.Field("children", func(children yamlnode.Value) {
					children.Items(func(child yamlnode.Value) { edges = append(edges, edge{parent, child.Text(), child.Line()}) })
				})
			})
		case "replicaCatalog":
			v.Field("replicas", func(replicas yamlnode.Value) {
				replicas.Items(func(item yamlnode.Value) {
					if f, _ := readFile(item); f.Bytes != nil {
						w.Sizes[f.Name] = *f.Bytes
					}
				})
			})
		}
	})
	if len(w.Tasks) == 0 {
		doc.Failf("it has no jobs, so it may be a catalog and not a workflow")
	}
	if err := cmp.Or(doc.Err(), addEdges(w, edges)); err != nil {
		return nil, err
	}
	programs.apply(w)
	return w.Build()
}

func fail(v yamlnode.Value, err error) {
	if err != nil {
		v.Failf("%w", err)
	}
}

func readFile(item yamlnode.Value) (f imported.Use, link string) {
	size := func(v yamlnode.Value) {
		bytes, err := signed(units.Bytes, v.Text())
		f.Bytes = bytes
		fail(v, err)
	}
	item.AnyFields(func(key string, v yamlnode.Value) {
		switch key {
		case "lfn":
			f.Name = v.Text()
		case "type":
			link = v.Text()
		case "size":
			size(v)
		case "metadata":
			v.Field("size", size)
		}
	})
	return f, link
}

func readJob(job yamlnode.Value) imported.Task {
	t := imported.Task{Line: job.Line()}
	job.Field("id", func(id yamlnode.Value) { t.Name = id.Text() })
	job.AnyFields(func(key string, v yamlnode.Value) {
		switch key {
		case "name", "file":
			t.Type = v.Text()
		case "type":
			t.Subworkflow = v.Choice("job", "pegasusworkflow", "condorworkflow") > 0
		case "uses":
			v.Items(func(item yamlnode.Value) {
				f, link := readFile(item)
				fail(item, use(&t, f, link))
			})
		case "profiles":
			readProfiles(v, &t)
		}
	})
	return t
}

func readProfiles(v yamlnode.Value, t *imported.Task) {
	v.AnyFields(func(namespace string, settings yamlnode.Value) {
		settings.AnyFields(func(key string, v yamlnode.Value) { fail(v, applyProfile(t, namespace, key, v.Text())) })
	})
}

func readTransformation(item yamlnode.Value) (t transformation) {
	item.AnyFields(func(key string, v yamlnode.Value) {
		switch key {
		case "namespace":
			t.namespace = v.Text()
		case "name":
			t.name = v.Text()
		case "version":
			t.version = v.Text()
		}
	})
	return t
}
