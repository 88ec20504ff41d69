package vergeyaml

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/verge-runtime/verge/core/workflow"
	"github.com/verge-runtime/verge/formats/internal/yamlnode"
	"github.com/verge-runtime/verge/formats/units"
)

const maxNameBytes = 200

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func readName(v yamlnode.Value) string {
	name := strings.TrimSpace(v.Text())
	switch {
	case name == "":
		v.Failf("the name is empty")
	case len(name) > maxNameBytes:
		v.Failf("the name is longer than %d bytes", maxNameBytes)
	case strings.ContainsFunc(name, unicode.IsControl):
		v.Failf("%q holds a control character", name)
	}
	return name
}

// readPath reads a file's name, which must stay inside the task's folder.
func readPath(v yamlnode.Value) string {
	name := path.Clean(v.Text())
	if !filepath.IsLocal(name) || name == "." || strings.ContainsFunc(name, unicode.IsControl) {
		v.Failf("%q is not a path inside the task's folder", v.Text())
	}
	return name
}

// readFiles reads names with sizes, or a list of names.
func readFiles(v yamlnode.Value, producer int) (files []workflow.File) {
	seen := map[string]bool{}
	add := func(key yamlnode.Value, bytes float64) {
		name := readPath(key)
		if seen[name] {
			key.Failf("%q is given twice", name)
		}
		seen[name] = true
		isPattern := producer != workflow.NoTask && workflow.IsPattern(name)
		files = append(files, workflow.File{Name: name, Bytes: bytes, Producer: producer, Pattern: isPattern})
	}
	v.Items(func(item yamlnode.Value) {
		if !item.IsMap() {
			add(item, 0)
			return
		}
		item.Entries(func(key, size yamlnode.Value) {
			switch {
			case !size.IsNull():
				add(key, size.Amount(units.Bytes))
			case splitSize.MatchString(key.Text()):
				key.Failf("%q looks like the rest of a size: write decimals with a point", key.Text())
			default:
				add(key, 0)
			}
		})
	})
	for _, f := range files {
		for dir := path.Dir(f.Name); dir != "." && v.Err() == nil; dir = path.Dir(dir) {
			if seen[dir] {
				v.Failf("%q is inside %q, which is also named", f.Name, dir)
			}
		}
	}
	return files
}

// splitSize matches what YAML leaves of "1,5 GB" after the comma in {a: 1,5 GB}.
var splitSize = regexp.MustCompile(`(?i)^\d[\d.]*\s*([kmgt]i?b?|b)?$`)

func readVariableName(v yamlnode.Value) string {
	name := v.Text()
	if !variableName.MatchString(name) || strings.HasPrefix(name, "VERGE_") {
		v.Failf("%q is no name for a variable: use letters, digits and _, and do not start with VERGE_", name)
	}
	return name
}

func readLabels(v yamlnode.Value) (labels []workflow.Label) {
	v.Entries(func(key, value yamlnode.Value) {
		labels = append(labels, workflow.Label{Key: key.Text(), Value: value.Text()})
	})
	return labels
}

// readVariables gives them in the order of the file, so that merged ones (<<) come before those that refer to them.
func readVariables(v yamlnode.Value) (vars []workflow.Variable) {
	lines := map[string]int{}
	v.Entries(func(key, value yamlnode.Value) {
		name := readVariableName(key)
		lines[name] = key.Line()
		vars = append(vars, workflow.Variable{Name: name, Value: value.Text(), Required: value.IsNull()})
	})
	slices.SortStableFunc(vars, func(a, b workflow.Variable) int { return lines[a.Name] - lines[b.Name] })
	return vars
}

func readWhere(v yamlnode.Value) *workflow.Where {
	w := &workflow.Where{}
	v.Fields([]string{"node", "tier", "labels"}, func(key string, v yamlnode.Value) {
		switch key {
		case "node":
			w.Node = readName(v)
		case "tier":
			w.Tier = new(readTier(v))
		case "labels":
			w.Labels = readLabels(v)
		}
	})
	return w
}

// readPositiveSeconds reads a duration for which the model keeps 0 to mean none.
func readPositiveSeconds(v yamlnode.Value) float64 {
	seconds := v.Amount(units.Seconds)
	if seconds == 0 {
		v.Failf("it must be above 0")
	}
	return seconds
}
